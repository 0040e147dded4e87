// Firmware compiles the portable kernels for only the dtypes of its models: PREHEAT_DTYPES then lists their numbers,
// with commas between them. Whoever opens a Plan in such a build refuses one with any other dtype.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "runtime/dtype.h"

namespace preheat {
namespace internal {

constexpr uint32_t BitOf(DType dtype) { return uint32_t{1} << static_cast<int>(dtype); }

// With what kernels make of those on their own: f32 for defaults, and the parts of complex numbers.
constexpr uint32_t KeptBits(std::initializer_list<int> numbers) {
  uint32_t bits = BitOf(DType::kF32);
  for (const int number : numbers) bits |= BitOf(static_cast<DType>(number));
  if ((bits & BitOf(DType::kC32)) != 0) bits |= BitOf(DType::kF16);
  if ((bits & BitOf(DType::kC128)) != 0) bits |= BitOf(DType::kF64);
  return bits;
}

#ifdef PREHEAT_DTYPES
inline constexpr uint32_t kKeptBits = KeptBits({PREHEAT_DTYPES});
#else
inline constexpr uint32_t kKeptBits = ~uint32_t{0};
#endif

}  // namespace internal

// For a valid dtype.
constexpr bool IsKept(DType dtype) { return (internal::kKeptBits & internal::BitOf(dtype)) != 0; }

// Known to be false in a build without f64, so that the compiler drops what it guards.
[[gnu::always_inline]] constexpr bool IsDouble(DType dtype) {
  constexpr bool kKept = IsKept(DType::kF64);
  return kKept && dtype == DType::kF64;
}

}  // namespace preheat
