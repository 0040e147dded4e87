// The loops that cut a row of floats into digits. Each takes a count that is a multiple of kMaxLanes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace preheat {

struct DigitLoops {
  struct Magnitudes {
    float largest;  // NaN if any number is.
    // About the geometric mean of the smaller numbers: those that are not zero, and at most the geometric mean of all.
    float small;
  };

  Magnitudes (*measure)(const float* row, int64_t count);
  // Rounds each number to a multiple of `step`, and leaves the remainder in its place. The multiples must fit in an
  // i16 if the digits are wide, and otherwise in an i8. Returns the largest magnitude that is left.
  float (*take_digit)(float* row, int64_t count, float step, bool is_wide, std::byte* digits);
  // The remainder of a wide digit is exact only with a fused multiply-add.
  bool allows_wide_digits;

  static const DigitLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
