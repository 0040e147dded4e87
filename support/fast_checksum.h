#pragma once

#include <cstdint>

#include "runtime/span.h"

namespace preheat {

// Gives the same value as Checksum, with the widest vectors that help on this CPU. It runs near the speed of memory.
uint64_t FastChecksum(Bytes bytes);

// The part of FastChecksum that is compiled for AVX2. Wider vectors would only wait for memory.
uint64_t ChecksumWithAvx2(const void* data, size_t bytes);

}  // namespace preheat
