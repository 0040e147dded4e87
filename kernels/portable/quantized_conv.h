#pragma once

#include "kernels/common/requantize.h"
#include "kernels/portable/conv.h"

namespace preheat {

struct QuantizedConvAttributes {
  ConvAttributes conv;  // Its activation is unused.
  int64_t input_zero_point;
  Requantization result;
};

#define PREHEAT_QUANTIZED_CONV_FIELDS PREHEAT_CONV_FIELDS " input_zero_point " PREHEAT_REQUANTIZATION_FIELDS

// quantized_conv(i8 x, i8 weight, i32 bias[O], f32 multipliers[O]) = i8, with the shapes of conv:
//
//   requantize(f32((x - input_zero_point) * weight + bias) * multiplier)
//
// The sum wraps around at 32 bits. A product with a constant matrix is such a conv, with one tap.
extern const Kernel kQuantizedConv;

// The shape rule of quantized_conv, without the checks of the bias and the multipliers. `weight` needs no data.
Status InferQuantizedConv(const Call& call, const Tensor& weight, const QuantizedConvAttributes& attributes,
                          Results& results);
Status CheckBiasAndMultipliers(const Tensor& bias, const Tensor& multipliers, int64_t filters);

}  // namespace preheat
