// How the kernels that compute on int8 numbers round their results.
#pragma once

#include <cstdint>
#include <cstring>

#include "runtime/status.h"

namespace preheat {

// Turns a result, measured in steps of its scale, into an int8: clamp(round_half_even(steps) + zero_point, min, max).
struct Requantization {
  int64_t zero_point;
  int64_t min;
  int64_t max;
};

#define PREHEAT_REQUANTIZATION_FIELDS "zero_point min max"

constexpr bool IsInt8(int64_t number) { return number >= INT8_MIN && number <= INT8_MAX; }

inline Status CheckRequantization(const Requantization& to) {
  if (!IsInt8(to.zero_point)) return Invalid("the zero point {} is not an int8", to.zero_point);
  if (!IsInt8(to.min) || !IsInt8(to.max) || to.min > to.max) {
    return Invalid("{} to {} is not a range of int8", to.min, to.max);
  }
  return Ok();
}

// Checks a multiplier, which is a ratio of scales and is applied as an f32.
inline Status CheckMultiplier(double multiplier) {
  return multiplier >= 0x1p-100 && multiplier <= 0x1p100 ? Ok() : Invalid("a scale is zero, negative or not finite");
}

// Applies a checked Requantization, in a way that compilers can vectorize. NaN becomes the minimum.
class Requantizer {
 public:
  explicit Requantizer(const Requantization& to)
      : low_(static_cast<float>(to.min - to.zero_point)),
        high_(static_cast<float>(to.max - to.zero_point)),
        zero_point_(static_cast<uint32_t>(to.zero_point)) {}

  int8_t operator()(float steps) const { return static_cast<int8_t>(LowBits(steps)); }

  // The low 16 bits are the result. For this, the zero point and the range may have 16 bits too.
  uint32_t LowBits(float steps) const {
    steps = steps > low_ ? steps : low_;
    steps = steps < high_ ? steps : high_;
    steps += 0x1.8p23F;  // Rounds, and leaves the integer in the lowest bits.
    uint32_t bits = 0;
    std::memcpy(&bits, &steps, sizeof(bits));
    return bits + zero_point_;
  }

 private:
  float low_;
  float high_;
  uint32_t zero_point_;
};

}  // namespace preheat
