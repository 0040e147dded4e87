#pragma once

#include "support/platform.h"

namespace preheat::api_testing {

// Wraps the real platform. It counts the requests that can fail, refuses some, and tracks what is not yet given back.
class FailingPlatform : public Platform {
 public:
  static constexpr Status kFault = Failure(Code::kIo, "an injected fault");

  virtual ~FailingPlatform() = default;

  int requests = 0;
  int first_refused = -1;
  int last_refused = -1;
  int outstanding = 0;

  Status Allocate(uint64_t bytes, Span<std::byte>& block) override {
    return Fails() ? Failure(Code::kOutOfMemory, kFault.what) : Take(real_.Allocate(bytes, block));
  }
  Status Map(File file, uint64_t offset, uint64_t bytes, Span<std::byte>& block) override {
    return Fails() ? kFault : Take(real_.Map(file, offset, bytes, block));
  }
  void Release(Span<std::byte> block) override { --outstanding, real_.Release(block); }
  Status OpenForReading(const char* path, File& file) override {
    return Fails() ? kFault : Take(real_.OpenForReading(path, file));
  }
  Status OpenForWriting(const char* path, File& file) override {
    return Fails() ? kFault : Take(real_.OpenForWriting(path, file));
  }
  Status Duplicate(File file, File& copy) override { return Fails() ? kFault : Take(real_.Duplicate(file, copy)); }
  Status Create(const char* path, bool is_private, File& file) override {
    return Fails() ? kFault : Take(real_.Create(path, is_private, file));
  }
  Status Identify(File file, FileIdentity& identity) override {
    return Fails() ? kFault : real_.Identify(file, identity);
  }
  void PathOf(File file, Span<char> path) override { real_.PathOf(file, path); }
  Status Write(File file, uint64_t offset, Bytes bytes) override {
    return Fails() ? kFault : real_.Write(file, offset, bytes);
  }
  void Truncate(File file, uint64_t bytes) override { real_.Truncate(file, bytes); }
  Status Sync(File /*file*/) override { return Fails() ? kFault : Ok(); }  // A real one only slows the sweeps.
  void Close(File file) override { --outstanding, real_.Close(file); }
  Status Rename(const char* from, const char* to) override { return Fails() ? kFault : real_.Rename(from, to); }
  void Remove(const char* path) override { real_.Remove(path); }
  void RemoveIfAbandoned(const char* path) override { real_.RemoveIfAbandoned(path); }
  Status MakeDirectory(const char* path) override { return Fails() ? kFault : real_.MakeDirectory(path); }
  void List(const char* path, void (*visit)(void*, const DirectoryEntry&), void* context) override {
    real_.List(path, visit, context);
  }
  void MarkUsed(const char* path) override { real_.MarkUsed(path); }
  int DefaultThreadCount() override { return 2; }
  Status StartThreads(int count, ThreadPool*& pool) override {
    return Fails() ? kFault : Take(real_.StartThreads(count, pool));
  }
  void StopThreads(ThreadPool* pool) override { --outstanding, real_.StopThreads(pool); }
  uint64_t MonotonicNanoseconds() override { return real_.MonotonicNanoseconds(); }
  void Sleep(uint64_t nanoseconds) override { real_.Sleep(nanoseconds); }
  uint64_t ProcessId() override { return real_.ProcessId(); }

 private:
  bool Fails() {
    const int request = requests++;
    return request >= first_refused && request <= last_refused;
  }
  Status Take(const Status& status) {
    outstanding += status.ok() ? 1 : 0;
    return status;
  }

  Platform& real_ = DefaultPlatform();
};

}  // namespace preheat::api_testing
