// The loops of the int8 elementwise kernels. Each takes a count above zero.
#pragma once

#include "kernels/common/requantize.h"
#include "kernels/cortex_m/spans.h"

namespace preheat::cortex {

// Clamps adjacent numbers in place.
void ClampNumbers(int8_t* numbers, Index count, int8_t min, int8_t max);

void QuantizeSpan(const float* x, Index count, float inverse_scale, const Requantization& to,
                  StridedSpan<int8_t> result);
void DequantizeSpan(const int8_t* x, Index count, float scale, int32_t zero_point, float* result);

// The add works in fixed point with this many fraction bits.
inline constexpr int kAddShift = 19;

// result = clamp(((bias + a * a_multiplier + b * b_multiplier) >> kAddShift) + zero_point)
struct FixedPointAdd {
  int32_t a_multiplier;
  int32_t b_multiplier;
  int32_t bias;
};
void AddSpan(const int8_t* a, const int8_t* b, Index count, const FixedPointAdd& add, const Requantization& to,
             int8_t* result);

void LookUpSpan(const uint8_t* x, Index count, const uint8_t* table, uint8_t* result);

}  // namespace preheat::cortex
