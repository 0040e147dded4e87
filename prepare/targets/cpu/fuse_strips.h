#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// A conv whose large result only a depthwise conv reads becomes one strip_conv with it, and with a 1x1 conv that
// narrows that one's result.
Error FuseStrips(Graph& graph, Method& method);

}  // namespace preheat
