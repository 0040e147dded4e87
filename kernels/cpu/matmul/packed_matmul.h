// The matmuls with packed weights. They differ only in their operands' types, and all run on the one GEMM driver.
#pragma once

#include "kernels/cpu/gemm/operands.h"
#include "kernels/portable/matmul.h"

namespace preheat {

// packed_matmul(a, packed b, bias?, residual?) is matmul of floats, with weights from pack_matmul.
struct PackedMatMulAttributes {
  FloatTile tile;
  int64_t n;
  MatMulAttributes matmul;
};
extern const Kernel kPackedMatMul;
// This takes f32 operands, and multiplies in bf16. Its weights are from pack_halves.
extern const Kernel kBf16MatMul;
// This takes f16 operands, and computes in f16.
extern const Kernel kF16MatMul;

// dynamic_matmul(i8 a, packed b, bias?, residual?, scales) is matmul of the floats that its operands stand for. Its
// weights are from pack_dynamic.
struct DynamicMatMulAttributes {
  DynamicGemmAttributes gemm;
  MatMulAttributes matmul;
};
extern const Kernel kDynamicMatMul;

// weight_only_matmul(a, packed b, bias?, residual?) is matmul of floats and the floats that pack_dynamic's weights
// stand for. It runs as digit_matmul.h describes. Where the integer microkernel is too slow for that, each panel is
// dequantized into scratch, and goes to the f32 microkernel with this tile.
struct WeightOnlyMatMulAttributes {
  QuantizedWeightAttributes weights;
  FloatTile tile;
  MatMulAttributes matmul;

  // With the fastest layout and tile that this CPU has.
  static WeightOnlyMatMulAttributes For(CpuFeatures cpu, const WeightFormat& format, const MatMulAttributes& matmul);
};
extern const Kernel kWeightOnlyMatMul;

}  // namespace preheat
