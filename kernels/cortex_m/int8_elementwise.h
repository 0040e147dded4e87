#pragma once

#include "kernels/common/requantize.h"
#include "runtime/kernel.h"

namespace preheat {

// One constant encoding for a whole tensor. Dequantizing ignores the range.
struct CortexEncodingAttributes {
  double scale;
  Requantization numbers;
};

// Between f32 and i8, with one operand. NaN becomes either end of the range.
extern const Kernel kCortexQuantize;
extern const Kernel kCortexDequantize;

// These have the operands and attributes of quantized_binary, and may round a near tie the other way.
extern const Kernel kCortexInt8Add;  // Also subtracts.
extern const Kernel kCortexInt8Multiply;

// Has the operands of look_up.
extern const Kernel kCortexLookUp;

}  // namespace preheat
