#pragma once

#include "kernels/common/requantize.h"
#include "runtime/kernel.h"

namespace preheat {

// One constant scale and zero point for a whole tensor. Dequantizing ignores the minimum and maximum.
struct CortexEncodingAttributes {
  double scale;
  Requantization numbers;
};

// These two convert one operand between f32 and i8. Quantizing turns NaN into some number in the range. Its result is
// row-major, so it also brings an image into the order of a conv at no cost.
extern const Kernel kCortexQuantize;
extern const Kernel kCortexDequantize;

// These two are versions of quantized_binary, and may round a near tie the other way.
extern const Kernel kCortexInt8Add;  // Also subtracts.
extern const Kernel kCortexInt8Multiply;

// A version of look_up that links less code.
extern const Kernel kCortexLookUp;

}  // namespace preheat
