#pragma once

#include "kernels/cpu/gemm/microkernels.h"
#include "kernels/portable/matmul.h"

namespace preheat {

// pack_matmul(b[..., K, N], bias[N]?) gives a row for each matrix, in panels of this width. Half types stay half.
struct PackMatMulAttributes {
  int64_t width;
};
extern const Kernel kPackMatMul;

// packed_matmul(a, packed b, bias?, residual?) is matmul, with a bias that may have been packed instead.
struct PackedMatMulAttributes {
  Tile tile;
  int64_t columns;
  MatMulAttributes matmul;
};
extern const Kernel kPackedMatMul;
// The same for f32 operands, with products in a half type. The panels are from pack_halves.
extern const Kernel kBf16MatMul;
extern const Kernel kF16MatMul;

}  // namespace preheat
