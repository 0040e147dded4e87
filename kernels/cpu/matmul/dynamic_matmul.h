#pragma once

#include "kernels/cpu/gemm/dynamic_gemm.h"
#include "kernels/portable/matmul.h"

namespace preheat {

// dynamic_matmul(i8 a, packed b, bias?, residual?, scales) is matmul of what these stand for. See product.h.
struct DynamicMatMulAttributes {
  dynamic::ProductAttributes product;
  MatMulAttributes matmul;
};
extern const Kernel kDynamicMatMul;

}  // namespace preheat
