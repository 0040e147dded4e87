#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Erases the nodes, cond results and loop carries that no output and no state depends on.
Error RemoveDeadCode(Graph& graph, Method& method);

}  // namespace preheat
