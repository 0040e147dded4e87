// The form in which the microkernels read weights, which is XNNPACK's. The columns are cut into panels of one width,
// and the last is padded with zeros. A panel is a row of biases, and then its rows of weights. All are f32.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// These saturate. The depth of weights[columns, depth axes...] is the size of one column.
int64_t DepthOf(const Tensor& weights);
int64_t PanelFloats(int64_t depth, int64_t width);
int64_t PackedFloats(int64_t columns, int64_t depth, int64_t width);

// Packs weights[columns, depth axes...] and an optional bias[columns], with any strides and float dtypes.
void PackPanels(const Tensor& weights, const Tensor& bias, int64_t width, float* panels);
// The same, shared among the call's workers.
void PackPanels(const Call& call, const Tensor& weights, const Tensor& bias, int64_t width, float* panels);

// For the shape rules of pack kernels: inputs of one dtype that is computed in f32, a bias (input 1) for `columns`, and
// a width that some microkernel could have.
Status CheckPackOperands(const Call& call, int64_t columns, int64_t width);

// For the shape rules of their consumers: input 1 has rows of this many numbers.
Status CheckPacked(const Call& call, DType dtype, int64_t count);
// And if they multiply in a half type: the operand is f32, and the pieces of its rows have an even length.
Status CheckHalfOperand(const Tensor& x, int64_t piece_depth);
// The shape rule of the primitive that a consumer stands for, with `weights` (no data) in place of input 1.
Status InferUnpacked(const Call& call, const Kernel& primitive, const Tensor& weights, Span<const int64_t> words,
                     Results& results);
// And for their runs: they begin on the boundaries that aligned loads of this width need.
Status CheckPackedAlignment(const Tensor& packed, int64_t width);

constexpr bool ComputesInF32(DType dtype) { return dtype == DType::kF32 || IsHalf(dtype); }

// A UnitAxisFunction for pack kernels.
int LastAxisOfResult(const Call& call, size_t operand);

}  // namespace preheat
