#include "api/source.h"

#include <algorithm>

#include "support/digest.h"

namespace preheat {
namespace {

constexpr int64_t kTickNanoseconds = 11'000'000;
constexpr int64_t kCoarseTickNanoseconds = 2'000'000'000;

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

std::string PathOf(Platform& platform, Platform::File file) {
  char path[4096];
  platform.PathOf(file, path);
  return path;
}

}  // namespace

void Source::Adopt(Platform& platform, MappedFile file) {
  memory_ = std::move(file.memory);
  bytes_ = memory_;
  file_ = file.identity;
  opened_ns_ = platform.MonotonicNanoseconds();
}

Expected<Source> Source::FromPath(Platform& platform, const std::string& path) {
  Source source;
  source.label_ = Quote(path);
  Expected<MappedFile> file = MapFile(platform, path);
  if (!file.ok()) return file.error().In("cannot open " + source.label_);
  source.Adopt(platform, std::move(*file));
  source.path_ = path;
  // A relative path means another file in each folder.
  source.name_ = Digest().Add(path).Add(path[0] == '/' ? 0 : source.file_->inode).value();
  return source;
}

Expected<Source> Source::FromDescriptor(Platform& platform, Platform::File file, uint64_t offset, uint64_t length) {
  Source source;
  source.label_ = Format("descriptor {}", file);
  Expected<MappedFile> mapped = MapFile(platform, file, offset, length);
  if (!mapped.ok()) return mapped.error().In("cannot read " + source.label_);
  source.Adopt(platform, std::move(*mapped));
  source.path_ = PathOf(platform, file);
  source.name_ = Digest().Add(source.file_->inode).Add(offset).Add(source.bytes_.size()).value();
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

void Source::SetKey(std::string_view key) {
  if (is_buffer()) name_ = Digest().Add(key).Add(bytes_.size()).value();
}

uint64_t Source::Name() const {
  if (!name_) name_ = Digest().Add(bytes_).value();
  return *name_;
}

uint64_t Source::Version() const {
  if (!file_) return Name();
  Digest digest = Digest().Add(*file_);
  if (!HasCoarseTimes(*file_)) return digest.value();
  if (file_->age_ns > -kCoarseTickNanoseconds && file_->age_ns < kCoarseTickNanoseconds) {
    digest.Add(bytes_);  // Its tick is too long to wait out.
  } else {
    AddSamples(digest, bytes_);
  }
  return digest.value();
}

void Source::Settle(Platform& platform) const {
  if (!file_ || file_->age_ns < 0 || file_->age_ns >= kTickNanoseconds) return;
  const uint64_t age = file_->age_ns + (platform.MonotonicNanoseconds() - opened_ns_);
  if (age < kTickNanoseconds) platform.Sleep(kTickNanoseconds - age);
}

std::string Source::Path(Platform& platform) const {
  Platform::File file = 0;
  if (path_.empty() || !platform.OpenForReading(path_.c_str(), file).ok()) return "";
  const OpenFile opened(platform, file);
  return path_[0] == '/' ? path_ : PathOf(platform, file);
}

uint64_t Source::Stamp() const { return file_ ? Digest().Add(*file_).value() : 0; }

}  // namespace preheat
