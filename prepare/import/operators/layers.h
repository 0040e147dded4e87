// What the lowerings of neural network layers share.
#pragma once

#include "prepare/import/operators/op_call.h"

namespace preheat {

// PyTorch's [N, C, spatial...] as the kernels' [N, spatial..., C], and back. Both are views, which passes cancel.
inline Value* ChannelsLast(Builder& b, Value* x) { return MoveAxis(b, x, 1, -1); }
inline Value* ChannelsFirst(Builder& b, Value* x) { return MoveAxis(b, x, -1, 1); }

// The dtype in which PyTorch keeps the intermediate results of one operator.
constexpr DType Widened(DType dtype) { return IsHalf(dtype) ? DType::kF32 : dtype; }

// Tensor argument i, which fails the builder unless its rank is in [least, most].
Value* TensorOfRank(OpCall& call, size_t i, int least, int most);

// List argument i as one item for each spatial axis. A single item serves them all.
Dims SpatialDims(OpCall& call, size_t i, int spatial_rank);

// Returns a by-product, such as a norm's mean, in its declared dtype. A file may leave no room for one that nothing
// reads.
void ReturnByProduct(OpCall& call, Value* result);

}  // namespace preheat
