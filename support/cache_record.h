// A cached Plan's file has a record of its sources between the header and the tables. It saves a warm start from
// hashing them, and tells the cache when the Plan is no longer wanted. The record is only a hint that can be rewritten
// at any time: if it is damaged, the sources are hashed again.
#pragma once

#include <string>
#include <vector>

#include "support/source.h"

namespace preheat {

struct RecordedSource {
  struct Numbers {
    uint64_t cache_key;  // See Source::CacheKey.
    uint64_t seal;       // Ties the cache key to the file's Source::Stamp.
    uint64_t version;    // See VersionOf.
  };

  static RecordedSource Of(Source& source);
  // Returns a number that differs for a file that was rewritten or replaced, but not after a change of permissions.
  static uint64_t VersionOf(const FileIdentity& file);

  // Whether `source` certainly has the contents that the recorded cache key stands for.
  bool Vouches(const Source& source) const;

  Numbers numbers;
  std::string path;  // Empty if the source had none, or if there was no room for it.
};

// Every record has the same size. Sources that do not fit are left out.
std::vector<std::byte> WriteCacheRecord(const std::vector<Source*>& sources);

// `file` is all of a cached Plan's file.
std::vector<RecordedSource> ReadCacheRecord(Bytes file);

}  // namespace preheat
