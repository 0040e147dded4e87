// Helpers that the lowerings of neural network layers share.
#pragma once

#include "prepare/import/operators/complex.h"
#include "prepare/import/operators/op_call.h"
#include "prepare/import/operators/promotion.h"

namespace preheat {

// ChannelsLast turns PyTorch's [N, C, spatial...] into the kernels' [N, spatial..., C], and ChannelsFirst turns it
// back. Both are views, and passes cancel them in pairs.
inline Value* ChannelsLast(Builder& b, Value* x) { return MoveAxis(b, x, 1, -1); }
inline Value* ChannelsFirst(Builder& b, Value* x) { return MoveAxis(b, x, -1, 1); }

// Applies multiply_add(x, y, addend), a real product plus an optional addend, to operands that may be complex.
template <typename Function>
Value* MultiplyAddParts(Builder& b, Value* x, Value* y, Value* addend, const Function& multiply_add) {
  if (!IsComplex(x->type.dtype) || y->type.dtype != x->type.dtype) return multiply_add(x, y, addend);
  const Parts left = Parts::Of(b, x);
  const Parts right = Parts::Of(b, y);
  const Parts added = addend != nullptr ? Parts::Of(b, addend) : Parts{nullptr, nullptr};
  const auto combine = [&](BinaryOp op, Value* by_real, Value* by_imaginary, Value* part) {
    Value* first = multiply_add(left.real, by_real, part);
    return Binary(b, op, first, multiply_add(left.imaginary, by_imaginary, nullptr));
  };
  return Parts{combine(BinaryOp::kSubtract, right.real, right.imaginary, added.real),
               combine(BinaryOp::kAdd, right.imaginary, right.real, added.imaginary)}
      .Join(b);
}

// Returns tensor argument i, and fails the builder unless its rank is between `min_rank` and `max_rank`.
Value* TensorOfRank(OpCall& call, size_t i, int min_rank, int max_rank);

// Returns list argument i with one item for each spatial axis. A list of one item is repeated for all axes.
Dims SpatialDims(OpCall& call, size_t i, int spatial_rank);

// Appends an auxiliary result, such as a norm's mean, in its declared dtype. A file may declare one that nothing reads
// as empty, and it is then not computed.
void ReturnAuxiliary(OpCall& call, Value* result);

}  // namespace preheat
