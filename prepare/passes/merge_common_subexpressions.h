#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Replaces a node by an equal earlier one in its own region or in an enclosing one.
Error MergeCommonSubexpressions(Graph& graph, Method& method);

}  // namespace preheat
