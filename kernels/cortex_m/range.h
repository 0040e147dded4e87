#pragma once

#include <algorithm>
#include <limits>

#include "kernels/common/requantize.h"
#include "kernels/cortex_m/index.h"

namespace preheat::cortex {

// Whether a scale is positive and finite. It compares as f32, since the FPU has no instructions for doubles.
inline bool IsScale(double scale) {
  const auto rounded = static_cast<float>(scale);
  return rounded > 0 && rounded <= std::numeric_limits<float>::max();
}

// Clamps results to a layer's range, after a loop that saturates to all of int8. For most layers it has nothing to do.
class Range {
 public:
  explicit Range(const Requantization& to) : min_(static_cast<int8_t>(to.min)), max_(static_cast<int8_t>(to.max)) {}

  int8_t Clamp(int8_t number) const { return std::clamp(number, min_, max_); }
  void Clamp(int8_t* numbers, Index count) const {
    if (min_ == INT8_MIN && max_ == INT8_MAX) return;
    for (Index i = 0; i < count; ++i) numbers[i] = Clamp(numbers[i]);
  }

 private:
  int8_t min_;
  int8_t max_;
};

}  // namespace preheat::cortex
