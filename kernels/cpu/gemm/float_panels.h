// Packs weights of any float dtype and any strides into kF32 panels.
#pragma once

#include "kernels/cpu/gemm/operands.h"

namespace preheat {

// The floats in one panel, and in all the panels of a matrix. Both saturate.
inline int64_t PanelFloats(int64_t k, int64_t nr) { return SaturatingMultiply(SaturatingAdd(k, 1), nr); }
inline int64_t PackedFloats(int64_t n, int64_t k, int64_t nr) {
  return SaturatingMultiply(DivideRoundingUp(n, nr), PanelFloats(k, nr));
}

// Packs weights[N, axes of K...] and an optional bias[N].
void PackPanels(const Tensor& weights, const Tensor& bias, int64_t nr, float* panels);
// Packs them as above, with the panels shared among the call's workers.
void PackPanels(const Call& call, const Tensor& weights, const Tensor& bias, int64_t nr, float* panels);

// For the shape rule of a pack kernel: checks the dtype of the weights, a bias (input 1) for N columns, and the width.
Status CheckPackOperands(const Call& call, int64_t n, int64_t nr);

}  // namespace preheat
