#pragma once

#include <optional>
#include <string>

#include "prepare/emit/resources.h"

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

  // See CacheEntry. For a buffer, which has no other identity, both are a hash of all its bytes.
  uint64_t Name() const;
  uint64_t Version() const;

 private:
  std::string label_;
  Memory memory_;
  Bytes bytes_;
  mutable std::optional<uint64_t> name_;
  std::optional<FileIdentity> file_;
};

}  // namespace preheat
