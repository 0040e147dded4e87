#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// A node of constants becomes a lazy constant, unless that would be much larger than what it is made from.
Error FoldConstants(Graph& graph, Method& method);

// A pack of constants becomes a lazy constant, and so a blob of the Plan. A pack of a computed tensor stays.
Error FoldPrepack(Graph& graph, Method& method);

}  // namespace preheat
