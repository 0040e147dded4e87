#pragma once

#include "prepare/passes/pass.h"

namespace preheat {

// Times the forms of each static matmul and conv with constant weights, on one thread, and keeps the fastest. A kind
// of node that the context knows is not timed again. The target must be the host.
Error TuneKernels(Graph& graph, Method& method, const PassContext& context);

}  // namespace preheat
