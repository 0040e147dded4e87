// Sizes are 64-bit numbers everywhere. These functions convert them for a machine whose addresses may have 32 bits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/arithmetic.h"

namespace preheat {

// Whether one object can have this many bytes.
constexpr bool IsAddressable(int64_t bytes) { return IsSize(bytes) && bytes <= PTRDIFF_MAX; }

// Returns SIZE_MAX for a count that is not addressable. No buffer has that size, and no container grants it.
constexpr size_t SaturatingSize(int64_t count) { return IsAddressable(count) ? static_cast<size_t>(count) : SIZE_MAX; }

}  // namespace preheat
