#pragma once

#include <vector>

#include "prepare/graph/graph.h"
#include "support/axis_bound.h"

namespace preheat {

// Lowers the bounds of dynamic inputs, or supplies them where the file has none, and infers all other types again. Even
// without `bounds`, it gives each output the bounds that its result has.
Error ApplyBounds(Graph& graph, Method& method, const std::vector<AxisBound>& bounds);

}  // namespace preheat
