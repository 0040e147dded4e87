// Pieces that several kernels' shape rules share.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The shape rule of a kernel whose one result has the dtype and shape of input 0.
Status InferSame(const Call& call, Results& results);

// The PartialUpdateFunction of a kernel that only copies input 0, and so has nothing to write when it runs in place.
inline int64_t WritesNothing(const Call& /*call*/, WriteVisitor* /*visitor*/) { return 0; }

// Checks that an axis is in [0, rank). Attributes never hold negative axes.
Status CheckAxis(int64_t axis, int rank);

// Grows `type` to the shape that it and `other` broadcast to.
Status BroadcastWith(const Call& call, Span<const int64_t> other, TensorType& type);

// Adds a result of the shape that all the inputs broadcast to.
Status AddBroadcastResult(const Call& call, DType dtype, Results& results);

// Checks that an optional input has this dtype, and broadcasts to this shape.
Status CheckBroadcastsTo(const Call& call, size_t input, DType dtype, Span<const int64_t> shape);

// These UnitAxisFunctions ask for a stride of 1 on the last axis of every operand, and of the result alone.
int LastAxisOfEach(const Call& call, size_t operand);
int LastAxisOfResult(const Call& call, size_t operand);

// What the kernels that pack weights have in common. They take any strides, and write their result densely.
constexpr Kernel PackKernel(const char* name) { return Kernel(name).NeedsUnitAxis(LastAxisOfResult).Packs(); }

}  // namespace preheat
