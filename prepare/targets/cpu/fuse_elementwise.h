#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// f(g(x, y), h(y)) -> vector_formula(x, y), for elementwise nodes whose results nothing else reads. If an operand comes
// from a kernel that takes a formula, such as a packed conv, that kernel gets the formula instead.
Error FuseElementwise(Graph& graph, Method& method);

}  // namespace preheat
