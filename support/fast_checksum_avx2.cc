#include "support/fast_checksum.h"

#define XXH_PREFETCH_DIST 2048  // The default of 320 bytes suits data that is already in a cache.
#include <xxhash.h>

namespace preheat {

uint64_t ChecksumWithAvx2(const void* data, size_t bytes) { return XXH3_64bits(data, bytes); }

}  // namespace preheat
