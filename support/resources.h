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

  // Zeros. Either may be asked for no bytes.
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

struct MappedFile {
  Memory memory;
  FileIdentity identity;
};

// A length of 0 means the rest. Errors do not name the file.
Expected<MappedFile> MapFile(Platform& platform, Platform::File file, uint64_t offset, uint64_t length);
Expected<MappedFile> MapFile(Platform& platform, const std::string& path);

// Nothing if the file cannot be opened.
std::optional<FileIdentity> IdentifyFile(Platform& platform, const std::string& path);

}  // namespace preheat
