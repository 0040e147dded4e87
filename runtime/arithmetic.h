#pragma once

#include <cstdint>

namespace preheat {

// The limit of every size, and of the bytes of a tensor, an arena or a Plan. Two such numbers can be added without a
// check.
inline constexpr int64_t kMaxBytes = int64_t{1} << 48;

// The saturating operations return this for any result outside [0, kMaxBytes]. It survives further steps, except
// for a product with zero, so a whole formula needs one comparison at its end.
inline constexpr int64_t kTooLarge = kMaxBytes + 1;

constexpr bool IsSize(int64_t n) { return n >= 0 && n <= kMaxBytes; }

constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
  return IsSize(a) && IsSize(b) && IsSize(a + b) ? a + b : kTooLarge;
}

constexpr int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return a >= 0 && b >= 0 && !__builtin_mul_overflow(a, b, &product) && IsSize(product) ? product : kTooLarge;
}

// Both functions need n >= 0 and step > 0.
constexpr int64_t DivideRoundingUp(int64_t n, int64_t step) { return n / step + (n % step != 0 ? 1 : 0); }
constexpr int64_t RoundUp(int64_t n, int64_t step) { return DivideRoundingUp(n, step) * step; }

}  // namespace preheat
