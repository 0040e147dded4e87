// Firmware compiles the portable kernels for only the dtypes of its models: PREHEAT_DTYPES then lists their numbers,
// with commas between them. Whoever opens a Plan in such a build refuses one with any other dtype.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "runtime/dtype.h"

namespace preheat {
namespace internal {

constexpr uint32_t BitOf(DType dtype) { return uint32_t{1} << static_cast<int>(dtype); }

// The listed dtypes as a bit set, with those that kernels use internally: f32, and the parts of complex numbers.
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

// Whether this build has the kernels' code for `dtype`, which must be valid.
constexpr bool IsKept(DType dtype) { return (internal::kKeptBits & internal::BitOf(dtype)) != 0; }

// Whether the dtype is f64. In a build without f64 this is a constant, so the compiler drops the code that it guards.
[[gnu::always_inline]] constexpr bool IsDouble(DType dtype) {
  constexpr bool kKept = IsKept(DType::kF64);
  return kKept && dtype == DType::kF64;
}

}  // namespace preheat
