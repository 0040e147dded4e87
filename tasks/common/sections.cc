#include "tasks/common/sections.h"

#include <xxhash.h>

#include <cstring>

#include "tasks/common/failure.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

constexpr size_t kAlignment = 8;

// The body follows the header. It starts with a Place for each section.
struct Header {
  char magic[8];
  uint64_t body_bytes;
  uint64_t body_checksum;
};

struct Place {
  uint64_t offset;  // From the start of the body, and aligned.
  uint64_t bytes;
};

}  // namespace

void RefuseDamaged() { RefuseFile("the file is damaged"); }

uint64_t HashBytes(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string SectionWriter::Finish(std::string_view magic) const {
  std::string file(sizeof(Header) + sections_.size() * sizeof(Place), '\0');
  for (size_t i = 0; i < sections_.size(); ++i) {
    const Place place{file.size() - sizeof(Header), sections_[i].size()};
    std::memcpy(&file[sizeof(Header) + i * sizeof(Place)], &place, sizeof(place));
    file.append(sections_[i]).append(-sections_[i].size() % kAlignment, '\0');
  }
  const std::string_view body = std::string_view(file).substr(sizeof(Header));
  Header header{{}, body.size(), HashBytes(body)};
  magic.copy(header.magic, sizeof(header.magic));
  std::memcpy(file.data(), &header, sizeof(header));
  return file;
}

SectionReader::SectionReader(std::string_view file, std::string_view magic) {
  Header header{};
  if (file.size() < sizeof(header) || !StartsWith(file, magic)) RefuseFile("it is another kind of file");
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.body_bytes > file.size() - sizeof(header)) RefuseFile("the file is cut short");
  body_ = file.substr(sizeof(header), header.body_bytes);
  rest_ = file.substr(sizeof(header) + body_.size());
  if (HashBytes(body_) != header.body_checksum) RefuseDamaged();
}

std::string_view SectionReader::Bytes(size_t section) const {
  const Place place = Table<Place>(reinterpret_cast<const Place*>(body_.data()), body_.size() / sizeof(Place))[section];
  if (place.offset % kAlignment != 0 || place.offset > body_.size() || place.bytes > body_.size() - place.offset)
    RefuseDamaged();
  return body_.substr(place.offset, place.bytes);
}

}  // namespace preheat::tasks
