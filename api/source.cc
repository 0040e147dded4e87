#include "api/source.h"

#include <algorithm>

#include "prepare/cache/plan_cache.h"

namespace preheat {
namespace {

// Such times may tell nothing: a system image gives its files one fixed time in every release.
bool HasCoarseTimes(const FileIdentity& file) { return file.changed_ns % 1'000'000'000 == 0; }

// Adds pieces from all over the contents, or the whole of a small file.
void AddSamples(Digest& digest, Bytes bytes) {
  constexpr size_t kPieces = 32;
  constexpr size_t kPieceBytes = 1024;
  const size_t step = bytes.size() / kPieces + 1;
  for (size_t end = bytes.size(); end > 0; end -= std::min(end, step)) {
    const size_t piece = std::min({kPieceBytes, step, end});
    digest.Add(bytes.subspan(end - piece, piece));
  }
}

}  // namespace

Expected<Source> Source::FromPath(Platform& platform, const std::string& path) {
  Source source;
  source.label_ = Quote(path);
  Expected<MappedFile> file = MapFile(platform, path);
  if (!file.ok()) return file.error().In("cannot open " + source.label_);
  source.memory_ = std::move(file->memory);
  source.bytes_ = source.memory_;
  // A relative path means another file in each folder.
  source.name_ = Digest().Add(path).Add(path[0] == '/' ? 0 : file->identity.inode).value();
  source.file_ = file->identity;
  return source;
}

Expected<Source> Source::FromDescriptor(Platform& platform, Platform::File file, uint64_t offset, uint64_t length) {
  Source source;
  source.label_ = Format("descriptor {}", file);
  Expected<MappedFile> mapped = MapFile(platform, file, offset, length);
  if (!mapped.ok()) return mapped.error().In("cannot read " + source.label_);
  source.memory_ = std::move(mapped->memory);
  source.bytes_ = source.memory_;
  source.name_ = Digest().Add(mapped->identity.inode).Add(offset).Add(source.bytes_.size()).value();
  source.file_ = mapped->identity;
  return source;
}

Source Source::FromBuffer(Bytes bytes) {
  Source source;
  source.label_ = "the buffer";
  source.bytes_ = bytes;
  return source;
}

Error Source::Align(Platform& platform, uintptr_t alignment) {
  if (reinterpret_cast<uintptr_t>(bytes_.data()) % alignment == 0) return {};
  PREHEAT_ASSIGN(Memory copy, Memory::Allocate(platform, bytes_.size()));
  std::copy(bytes_.begin(), bytes_.end(), copy.data());
  memory_ = std::move(copy);
  bytes_ = memory_;
  return {};
}

uint64_t Source::Name() const {
  if (!name_) name_ = Digest().Add(bytes_).value();
  return *name_;
}

uint64_t Source::Version() const {
  if (!file_) return Name();
  Digest digest;
  digest.Add(file_->device).Add(file_->inode).Add(file_->bytes).Add(file_->modified_ns).Add(file_->changed_ns);
  if (HasCoarseTimes(*file_)) AddSamples(digest, bytes_);
  return digest.value();
}

}  // namespace preheat
