#pragma once

#include "kernels/common/requantize.h"
#include "runtime/kernel.h"

namespace preheat {

// quantized_matmul(i8 a[..., M, K], i8 b[..., N, K]) = i8[..., M, N] is a product of two computed matrices:
//
//   requantize(f32((a - a_zero_point) * transpose(b - b_zero_point)) * multiplier)
//
// The leading axes broadcast, and the sum wraps around at 32 bits.
struct QuantizedMatMulAttributes {
  int64_t a_zero_point;
  int64_t b_zero_point;
  double multiplier;
  Requantization result;
};
extern const Kernel kQuantizedMatMul;

}  // namespace preheat
