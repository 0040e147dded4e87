// Owners for what the platform hands out.
#pragma once

#include <string>
#include <utility>

#include "support/error.h"
#include "support/platform.h"

namespace preheat {

// Allocated or mapped pages.
class Memory {
 public:
  Memory() = default;
  Memory(Memory&& other) noexcept : platform_(other.platform_), block_(std::exchange(other.block_, {})) {}
  Memory& operator=(Memory&& other) noexcept {
    std::swap(platform_, other.platform_);
    std::swap(block_, other.block_);
    return *this;
  }
  ~Memory() {
    if (!block_.empty()) platform_->Release(block_);
  }

  // Allocate gives zeros. Both functions may be asked for no bytes.
  static Expected<Memory> Allocate(Platform& platform, uint64_t bytes);
  static Expected<Memory> Map(Platform& platform, Platform::File file, uint64_t offset, uint64_t bytes);

  std::byte* data() const { return block_.data(); }
  size_t size() const { return block_.size(); }

 private:
  Platform* platform_ = nullptr;
  Span<std::byte> block_;
};

class OpenFile {
 public:
  OpenFile(Platform& platform, Platform::File file) : platform_(&platform), file_(file) {}
  OpenFile(OpenFile&& other) noexcept : platform_(std::exchange(other.platform_, nullptr)), file_(other.file_) {}
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile() {
    if (platform_ != nullptr) platform_->Close(file_);
  }

  Platform::File get() const { return file_; }

 private:
  Platform* platform_;
  Platform::File file_;
};

// A new file that is removed again unless it is renamed. Since creating it fails while another process has it, it also
// serves as a lock.
class TemporaryFile {
 public:
  // `path` is kept.
  static Expected<TemporaryFile> Create(Platform& platform, const std::string& path, bool is_private);

  TemporaryFile(TemporaryFile&& other) noexcept
      : platform_(other.platform_), file_(std::move(other.file_)), path_(std::exchange(other.path_, nullptr)) {}
  TemporaryFile& operator=(TemporaryFile&&) = delete;
  ~TemporaryFile() {
    if (path_ != nullptr) platform_.Remove(path_);
  }

  Platform::File get() const { return file_.get(); }
  Status Rename(const std::string& to);

 private:
  TemporaryFile(Platform& platform, Platform::File file, const char* path)
      : platform_(platform), file_(platform, file), path_(path) {}

  Platform& platform_;
  OpenFile file_;
  const char* path_;  // Null once the file has been renamed, since the old name may then be another writer's.
};

struct MappedFile {
  Memory memory;
  FileIdentity identity;
};

// Maps a file or a part of it. A length of 0 means the rest of the file. Errors do not name the file.
Expected<MappedFile> MapFile(Platform& platform, Platform::File file, uint64_t offset, uint64_t length);
Expected<MappedFile> MapFile(Platform& platform, const std::string& path);

// Returns nothing if the file cannot be opened, or is not a regular file.
std::optional<FileIdentity> IdentifyFile(Platform& platform, const std::string& path);

}  // namespace preheat
