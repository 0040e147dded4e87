#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Reorders a method's nodes depth first, starting with the operand that needs the most temporary memory, if that lowers
// the peak of live bytes. A method with state, regions, or random or custom operators keeps its order. So does one with
// copies, which a pass has placed to free memory at just that point.
Error OrderNodes(Graph& graph, Method& method);

}  // namespace preheat
