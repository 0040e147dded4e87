// Pieces of control flow that both importers of eager programs build.
#pragma once

#include <string>
#include <vector>

#include "prepare/graph/builder.h"

namespace preheat::eager {

// Returns x, through a node that fails the call with `message` unless the bool scalar `condition` is true.
Value* Require(Builder& b, Value* x, Value* condition, std::string message);

std::vector<TensorType> TypesOf(const Values& values);

// Works like Builder::BeginLoop, for a loop that also ends when its first carry, a bool scalar, is false.
Node& BeginWhile(Builder& b, Value* count, const Values& initial, const std::vector<TensorType>& carries);

}  // namespace preheat::eager
