// What the lowerings of neural network layers share.
#pragma once

#include "prepare/import/operators/complex.h"
#include "prepare/import/operators/op_call.h"
#include "prepare/import/operators/promotion.h"

namespace preheat {

// PyTorch's [N, C, spatial...] as the kernels' [N, spatial..., C], and back. Both are views, which passes cancel.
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

// Tensor argument i, which fails the builder unless its rank is in [least, most].
Value* TensorOfRank(OpCall& call, size_t i, int least, int most);

// List argument i as one item for each spatial axis. A single item serves them all.
Dims SpatialDims(OpCall& call, size_t i, int spatial_rank);

// Returns a by-product, such as a norm's mean, in its declared dtype. A file may leave no room for one that nothing
// reads.
void ReturnByProduct(OpCall& call, Value* result);

}  // namespace preheat
