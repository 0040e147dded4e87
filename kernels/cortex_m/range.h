#pragma once

#include <algorithm>
#include <limits>

#include "kernels/common/requantize.h"
#include "kernels/cortex_m/int8_elementwise_loops.h"

namespace preheat::cortex {

// Whether a scale is positive and finite. It compares as f32, since the FPU has no instructions for doubles.
inline bool IsScale(double scale) {
  const auto rounded = static_cast<float>(scale);
  return rounded > 0 && rounded <= std::numeric_limits<float>::max();
}

// Clamps results to a layer's range, after a loop that saturates to all of int8. For most layers it has nothing to do.
class Range {
 public:
  Range(int32_t min, int32_t max) : min_(static_cast<int8_t>(min)), max_(static_cast<int8_t>(max)) {}
  explicit Range(const Requantization& to) : Range(static_cast<int32_t>(to.min), static_cast<int32_t>(to.max)) {}

  int8_t Clamp(int8_t number) const { return std::clamp(number, min_, max_); }
  // Clamps `rows` runs of `count` adjacent numbers, which start `row_step` apart.
  [[gnu::always_inline]] void Clamp(int8_t* numbers, Index count, Index rows = 1, Index row_step = 0) const {
    if (min_ == INT8_MIN && max_ == INT8_MAX) return;
    for (Index row = 0; row < rows; ++row) ClampNumbers(numbers + row * row_step, count, min_, max_);
  }

 private:
  int8_t min_;
  int8_t max_;
};

}  // namespace preheat::cortex
