#pragma once

#include <optional>
#include <string>

#include "support/resources.h"

namespace preheat {

// The bytes of a model or of a data file. Making one reads none of them.
class Source {
 public:
  static Expected<Source> FromPath(Platform& platform, const std::string& path);
  static Expected<Source> FromDescriptor(Platform& platform, Platform::File file, uint64_t offset, uint64_t length);
  static Source FromBuffer(Bytes bytes);

  const std::string& label() const { return label_; }  // For messages.
  Bytes bytes() const { return bytes_; }

  // Readers need aligned bytes. Those that are not, such as an asset in an APK, are copied.
  Error Align(Platform& platform, uintptr_t alignment);

  // A buffer has no identity but its contents. With a key that stands for them, they are not hashed.
  bool is_buffer() const { return !file_; }
  void SetKey(std::string_view key);

  bool IsIn(const FileIdentity& file) const {
    return file_ && file_->device == file.device && file_->inode == file.inode;
  }

  // See CacheEntry.
  uint64_t Name() const;
  uint64_t Version() const;

  // Returns once any further change of the file would change its Version: a file's clock ticks only now and then.
  void Settle(Platform& platform) const;

  // The file's absolute path, if this process can open it by one, and a hash of its identity.
  std::string Path(Platform& platform) const;
  uint64_t Stamp() const;

 private:
  void Adopt(Platform& platform, MappedFile file);

  std::string label_;
  std::string path_;  // May be relative.
  Memory memory_;
  Bytes bytes_;
  mutable std::optional<uint64_t> name_;
  std::optional<FileIdentity> file_;
  uint64_t opened_ns_ = 0;
};

}  // namespace preheat
