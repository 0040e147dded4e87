#include "tests/fuzz/zipped.h"

#include <zlib.h>

#include "runtime/arithmetic.h"
#include "tests/fuzz/block.h"
#include "tests/fuzz/mutators.h"

namespace preheat::fuzz {

std::string Zipped(const eager::Archive& archive) {
  constexpr int64_t kHeaderBytes = 30;
  std::string body;
  std::string directory;
  for (const auto& [name, contents] : archive) {
    const std::string path = "m/" + name;
    const auto size = static_cast<uint32_t>(contents.size());
    const auto crc = static_cast<uint32_t>(crc32(0, reinterpret_cast<const Bytef*>(contents.data()), size));
    const std::string common =
        Packed(uint16_t{20}, uint32_t{0}, uint32_t{0}, crc, size, size, static_cast<uint16_t>(path.size()));
    directory += "PK\1\2" + Packed(uint16_t{20}) + common;
    directory += Packed(uint64_t{0}, uint32_t{0}, static_cast<uint32_t>(body.size())) + path;
    const auto end = static_cast<int64_t>(body.size() + path.size()) + kHeaderBytes;
    const auto padding = static_cast<uint16_t>(RoundUp(end, 16) - end);
    body += "PK\3\4" + common;
    body += Packed(padding) + path;
    body.append(padding, 'Z').append(TextOf(contents));
  }
  const auto count = static_cast<uint16_t>(archive.size());
  return body + directory + "PK\5\6" +
         Packed(uint32_t{0}, count, count, static_cast<uint32_t>(directory.size()), static_cast<uint32_t>(body.size()),
                uint16_t{0});
}

eager::Archive Unzipped(Bytes file, Graph& owner, eager::ArchiveKind kind) {
  const Expected<std::optional<eager::Archive>> archive = eager::ReadArchive(file, owner, /*check_crcs=*/false, kind);
  return archive.ok() ? archive->value_or(eager::Archive()) : eager::Archive();
}

}  // namespace preheat::fuzz
