#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Matmuls of one static operand by constant matrices become slices of a single matmul.
Error MergeProjections(Graph& graph, Method& method);

}  // namespace preheat
