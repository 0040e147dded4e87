#include "support/resources.h"

namespace preheat {

Expected<Memory> Memory::Allocate(Platform& platform, uint64_t bytes) {
  Memory memory;
  memory.platform_ = &platform;
  if (bytes > 0) PREHEAT_TRY(platform.Allocate(bytes, memory.block_));
  return memory;
}

Expected<Memory> Memory::Map(Platform& platform, Platform::File file, uint64_t offset, uint64_t bytes) {
  Memory memory;
  memory.platform_ = &platform;
  if (bytes > 0) PREHEAT_TRY(platform.Map(file, offset, bytes, memory.block_));
  return memory;
}

Expected<TemporaryFile> TemporaryFile::Create(Platform& platform, const std::string& path, bool is_private) {
  Platform::File file = 0;
  PREHEAT_TRY(platform.Create(path.c_str(), is_private, file));
  return TemporaryFile(platform, file, path.c_str());
}

Status TemporaryFile::Rename(const std::string& to) {
  PREHEAT_TRY(platform_.Rename(path_, to.c_str()));
  path_ = nullptr;
  return Ok();
}

Expected<MappedFile> MapFile(Platform& platform, Platform::File file, uint64_t offset, uint64_t length) {
  MappedFile mapped;
  PREHEAT_TRY(platform.Identify(file, mapped.identity));
  const uint64_t size = mapped.identity.bytes;
  if (offset > size || length > size - offset) {
    return BadArgument("the file has {} bytes, too few for {} at offset {}", size, length, offset);
  }
  PREHEAT_ASSIGN(mapped.memory, Memory::Map(platform, file, offset, length != 0 ? length : size - offset));
  return mapped;
}

Expected<MappedFile> MapFile(Platform& platform, const std::string& path) {
  Platform::File file = 0;
  PREHEAT_TRY(platform.OpenForReading(path.c_str(), file));
  return MapFile(platform, OpenFile(platform, file).get(), 0, 0);
}

std::optional<FileIdentity> IdentifyFile(Platform& platform, const std::string& path) {
  Platform::File descriptor = 0;
  if (!platform.OpenForReading(path.c_str(), descriptor).ok()) return std::nullopt;
  const OpenFile file(platform, descriptor);
  FileIdentity identity;
  return platform.Identify(descriptor, identity).ok() ? std::optional(identity) : std::nullopt;
}

}  // namespace preheat
