#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// A node of constants becomes a lazy constant. So does a mask or a table that is generated from little, up to a limit.
// A broadcast stays, and so does all that would widen quantized weights.
Error FoldConstants(Graph& graph, Method& method);

// A pack of constants becomes a lazy constant, and so a blob of the Plan. A pack of a computed tensor stays.
Error FoldPrepack(Graph& graph, Method& method);

// Folds and erases one node, if its inputs are constants and its results are not much larger than they are.
bool FoldIfSmall(Graph& graph, Node& node);

}  // namespace preheat
