#pragma once

#include "kernels/cpu/gemm/dynamic_microkernels.h"
#include "kernels/portable/matmul.h"
#include "runtime/kernel.h"

namespace preheat {

// weight_only_matmul(a, packed b, bias?, residual?) is matmul of floats and what pack_dynamic's weights stand for. Each
// panel is dequantized into scratch, and goes to the float microkernel with this tile.
struct WeightOnlyMatMulAttributes {
  dynamic::WeightLayout layout;
  Tile tile;
  MatMulAttributes matmul;
};
extern const Kernel kWeightOnlyMatMul;

// With the fastest layout and tile.
WeightOnlyMatMulAttributes WeightOnlyAttributes(const dynamic::WeightFormat& format, const MatMulAttributes& matmul);

}  // namespace preheat
