#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Turns each node of constants into a lazy constant. That includes masks and tables that are generated from small
// inputs, up to a limit. Large broadcasts stay, and so does any node that would widen quantized weights.
Error FoldConstants(Graph& graph, Method& method);

// Turns each pack of constants into a lazy constant, so that the Plan stores the packed weights. Other packs stay.
Error FoldPrepack(Graph& graph, Method& method);

// Folds and erases one node, if its inputs are constants and its results are not much larger than they are.
bool FoldIfSmall(Graph& graph, Node& node);

}  // namespace preheat
