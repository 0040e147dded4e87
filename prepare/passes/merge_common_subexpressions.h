#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// A node that repeats an earlier one, of its own region or of an enclosing one, gives way to that.
Error MergeCommonSubexpressions(Graph& graph, Method& method);

}  // namespace preheat
