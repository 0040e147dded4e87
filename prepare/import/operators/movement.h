// What the lowerings that only make or move elements have in common.
#pragma once

#include <cstdint>
#include <limits>

#include "prepare/import/operators/op_call.h"

namespace preheat {

// The stop of a slice that runs to the end.
inline constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

// Gives a step on the way to a result, and of its shape, the bounds that the file declares for that result. The shape
// rules alone cannot bound a size that depends on data.
Value* BoundedLike(OpCall& op, Value* step, size_t result = 0);

// Argument i as a list of tensors, which has at least one and no None.
Values RequiredTensors(OpCall& op, size_t i);

Value* Iota(Builder& b, const Dim& start, const Dim& stop, const Dim& step = 1);
Value* Flatten(Builder& b, Value* x);

// The positions `index` of one axis, which the index's own axes replace. They must not be negative.
Value* Take(Builder& b, Value* x, int64_t axis, Value* index);

// A position that counts from the end of an axis if it is negative, as one that counts from the start.
Dim FromStart(Builder& b, const Dim& position, const Dim& size);

}  // namespace preheat
