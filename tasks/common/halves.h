// The two 16-bit float formats, for logits and images.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace preheat::tasks {

inline float FloatWithBits(uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

inline float FromBFloat16(uint16_t bits) { return FloatWithBits(uint32_t{bits} << 16); }

inline float FromFloat16(uint16_t bits) {
  const uint32_t moved = (bits & 0x8000U) << 16 | (bits & 0x7FFFU) << 13;
  return (bits & 0x7C00) == 0x7C00 ? FloatWithBits(moved | 0x7F800000) : FloatWithBits(moved) * 0x1p112F;
}

// Drops the low bits of a float's bits, and rounds to the nearest, or else to the even.
inline uint32_t RoundedBits(float value, int dropped) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

// These two take no NaN.
inline uint16_t ToBFloat16(float value) { return static_cast<uint16_t>(RoundedBits(value, 16)); }
inline uint16_t ToFloat16(float value) {
  const uint32_t magnitude = RoundedBits(std::fmin(std::fabs(value), 65536.0F) * 0x1p-112F, 13);
  return static_cast<uint16_t>((value < 0 ? 0x8000 : 0) | magnitude);
}

}  // namespace preheat::tasks
