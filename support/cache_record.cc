#include "support/cache_record.h"

#include <algorithm>
#include <cstring>

#include "runtime/plan.h"
#include "support/digest.h"

namespace preheat {
namespace {

// Each source takes its Numbers and then its path with a terminating zero. Zeros fill the rest.
constexpr size_t kRecordBytes = kWeightsAlignment - sizeof(PlanHeader);
constexpr size_t kNumberBytes = sizeof(RecordedSource::Numbers);

uint64_t Seal(uint64_t stamp, uint64_t cache_key) { return Digest().Add(stamp).Add(cache_key).value(); }

}  // namespace

RecordedSource RecordedSource::Of(Source& source) {
  const uint64_t key = source.CacheKey();
  return {{key, Seal(source.Stamp(), key), source.is_buffer() ? 0 : VersionOf(source.identity())}, source.Path()};
}

uint64_t RecordedSource::VersionOf(const FileIdentity& file) {
  return Digest().Add(file.inode).Add(file.bytes).Add(file.modified_ns).value();
}

bool RecordedSource::Vouches(const Source& source) const {
  const uint64_t stamp = source.Stamp();
  return stamp != 0 && numbers.seal == Seal(stamp, numbers.cache_key);
}

std::vector<std::byte> WriteCacheRecord(const std::vector<Source*>& sources) {
  constexpr size_t kMaxSources = kRecordBytes / (kNumberBytes + 1);
  std::vector<std::byte> record(kRecordBytes);
  const size_t count = std::min(sources.size(), kMaxSources);
  size_t room_for_paths = kRecordBytes - count * (kNumberBytes + 1);
  std::byte* to = record.data();
  for (size_t i = 0; i < count; ++i) {
    const RecordedSource source = RecordedSource::Of(*sources[i]);
    const size_t path_bytes = source.path.size() <= room_for_paths ? source.path.size() : 0;
    std::memcpy(to, &source.numbers, kNumberBytes);
    std::memcpy(to + kNumberBytes, source.path.data(), path_bytes);
    to += kNumberBytes + path_bytes + 1;
    room_for_paths -= path_bytes;
  }
  return record;
}

std::vector<RecordedSource> ReadCacheRecord(Bytes file) {
  std::vector<RecordedSource> sources;
  if (file.size() < sizeof(PlanHeader) + kRecordBytes) return sources;
  std::string_view rest(reinterpret_cast<const char*>(file.data()) + sizeof(PlanHeader), kRecordBytes);
  for (size_t end = 0; (end = rest.find('\0', kNumberBytes)) != std::string_view::npos; rest.remove_prefix(end + 1)) {
    RecordedSource source{{}, std::string(rest.substr(kNumberBytes, end - kNumberBytes))};
    std::memcpy(&source.numbers, rest.data(), kNumberBytes);
    if (source.numbers.seal == 0) break;
    sources.push_back(std::move(source));
  }
  return sources;
}

}  // namespace preheat
