// The operators that take subgraphs: cond, map, scan and while_loop become regions, and wrappers are inlined.
#pragma once

#include "prepare/import/pt2/lowering.h"

namespace preheat::pt2 {

// `inputs` are the node's, and `arguments` are their values, with None for each subgraph.
Items CallHigherOrder(Lowering& lowering, Callee::Form form, const Json& inputs, const Items& arguments);

}  // namespace preheat::pt2
