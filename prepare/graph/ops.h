// Shorthands that add the commonest nodes. Axes may be negative. If a node would change nothing, the input is returned.
#pragma once

#include <vector>

#include "kernels/portable/binary.h"
#include "kernels/portable/reduce.h"
#include "kernels/portable/unary.h"
#include "prepare/graph/builder.h"

namespace preheat {

using Axes = std::vector<int64_t>;

// Returns the axis in [0, rank), counting a negative one from the end. Rank 0 is treated as rank 1, as in PyTorch. If
// there is no such axis, it fails the builder and returns 0.
int64_t NormalizeAxis(Builder& b, int64_t axis, int rank);

Dim SizeOf(Builder& b, Value* x, int64_t axis);
Dims ShapeOf(Builder& b, Value* x);
// Does integer arithmetic, at once if both operands are known, and otherwise by a new node.
Dim Compute(Builder& b, BinaryOp op, const Dim& x, const Dim& y);

Value* Reshape(Builder& b, Value* x, const Dims& sizes);
Value* Permute(Builder& b, Value* x, const Axes& axes);
Value* MoveAxis(Builder& b, Value* x, int64_t from, int64_t to);
Value* Transpose(Builder& b, Value* x, int64_t first, int64_t second);
Value* Broadcast(Builder& b, Value* x, const Dims& sizes);
Value* Slice(Builder& b, Value* x, int64_t axis, const Dim& start, const Dim& stop, const Dim& step = 1);
Value* Select(Builder& b, Value* x, int64_t axis, const Dim& index);
Value* Unsqueeze(Builder& b, Value* x, int64_t axis);
// Adds leading axes of size 1 up to this rank.
Value* RaiseRank(Builder& b, Value* x, int rank);

Value* Cast(Builder& b, Value* x, DType dtype);  // Returns null if x is null.
Value* Unary(Builder& b, UnaryOp op, Value* x, double alpha = 0, double beta = 0);
Value* Binary(Builder& b, BinaryOp op, Value* x, Value* y);
Value* Where(Builder& b, Value* condition, Value* x, Value* y);
Value* Reduce(Builder& b, ReduceOp op, Value* x, const Axes& axes, bool keep_axes, double correction = 0);
Value* Concat(Builder& b, Values parts, int64_t axis);  // Takes any number of parts, even more than kMaxInputs.

}  // namespace preheat
