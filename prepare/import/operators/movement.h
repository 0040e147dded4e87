// Helpers for the lowerings that only create or move elements.
#pragma once

#include <cstdint>
#include <limits>

#include "prepare/import/operators/op_call.h"

namespace preheat {

// The stop of a slice that runs to the end.
inline constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

// Gives `step`, an intermediate value with the shape of result number `result`, the upper bounds that the file declares
// for that result. Shape rules alone cannot bound a size that depends on data.
Value* BoundedLike(OpCall& op, Value* step, size_t result = 0);

// Returns argument i as a list of tensors, and fails the builder if the list is empty or holds None.
Values RequiredTensors(OpCall& op, size_t i);

Value* Iota(Builder& b, const Dim& start, const Dim& stop, const Dim& step = 1);
Value* Flatten(Builder& b, Value* x);

// Gathers the positions `index` along one axis of x, whose place the axes of `index` take. No position may be negative.
Value* Take(Builder& b, Value* x, int64_t axis, Value* index);

// Converts a position that may be negative, and then counts from the end of an axis, to one that counts from the start.
Dim FromStart(Builder& b, const Dim& position, const Dim& size);

}  // namespace preheat
