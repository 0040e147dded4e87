#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Gives each node the fastest kernel that this CPU has for it. One that wants its weights rearranged gets them from a
// new pack node.
Error SelectKernels(Graph& graph, Method& method);

}  // namespace preheat
