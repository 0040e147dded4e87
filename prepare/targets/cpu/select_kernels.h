#pragma once

#include "prepare/passes/pass.h"

namespace preheat {

// Gives each node the fastest kernel that the target has for it. One that wants its weights rearranged gets them from a
// new pack node.
Error SelectKernels(Graph& graph, Method& method, const PassContext& context);

}  // namespace preheat
