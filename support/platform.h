#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/span.h"
#include "runtime/status.h"
#include "runtime/thread_pool.h"

namespace preheat {

// Changes whenever a file's contents may have.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t bytes = 0;
  uint64_t modified_ns = 0;
  uint64_t changed_ns = 0;  // Which, unlike the other, no program can set.
  int64_t age_ns = 0;       // How long ago that was. No part of the identity.
};

struct DirectoryEntry {
  const char* name;
  uint64_t bytes;
  int64_t idle_seconds;  // Since it was last written or marked as used.
};

// All that Preheat asks of an operating system. A failure's message is the system's own, without the path.
class Platform {
 public:
  using File = int;

  // Zeros, aligned to kAlignment, that cost memory only once touched. `bytes` is positive.
  virtual Status Allocate(uint64_t bytes, Span<std::byte>& block) = 0;
  // Maps `bytes` of a file, which are more than none, for reading. The mapping outlives the file's descriptor and name.
  virtual Status Map(File file, uint64_t offset, uint64_t bytes, Span<std::byte>& block) = 0;
  // Gives back what either of the above gave.
  virtual void Release(Span<std::byte> block) = 0;
  // A hint for part of an allocated block, which lets the system supply its pages together.
  virtual void WillWriteAll(Span<std::byte> /*part*/) {}

  virtual Status OpenForReading(const char* path, File& file) = 0;
  // Fails if the path exists. A private file is the user's alone. Until it is closed, the file is not abandoned.
  virtual Status Create(const char* path, bool is_private, File& file) = 0;
  // Fails unless it is a regular file.
  virtual Status Identify(File file, FileIdentity& identity) = 0;
  // Writes its absolute path, terminated, or else an empty one.
  virtual void PathOf(File file, Span<char> path) = 0;
  virtual Status Write(File file, uint64_t offset, Bytes bytes) = 0;
  // Returns once what was written would survive a power cut.
  virtual Status Sync(File file) = 0;
  virtual void Close(File file) = 0;
  // Replaces `to` atomically, but never a device or anything else that is no regular file.
  virtual Status Rename(const char* from, const char* to) = 0;
  virtual void Remove(const char* path) = 0;
  // Removes a file from Create, unless some process is still writing it.
  virtual void RemoveIfAbandoned(const char* path) = 0;
  // Private to the user. One that exists is fine.
  virtual Status MakeDirectory(const char* path) = 0;
  // Visits the regular files. A directory that cannot be read has none.
  virtual void List(const char* path, void (*visit)(void* context, const DirectoryEntry& entry), void* context) = 0;
  virtual void MarkUsed(const char* path) = 0;

  virtual int DefaultThreadCount() = 0;
  virtual Status StartThreads(int worker_count, ThreadPool*& pool) = 0;
  virtual void StopThreads(ThreadPool* pool) = 0;

  virtual uint64_t MonotonicNanoseconds() = 0;
  virtual void Sleep(uint64_t nanoseconds) = 0;
  // Differs between processes that run at the same time.
  virtual uint64_t ProcessId() = 0;

 protected:
  ~Platform() = default;
};

// Defined by the one folder of platforms/ that is linked.
Platform& DefaultPlatform();

}  // namespace preheat
