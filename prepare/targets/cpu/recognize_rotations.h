#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Rotary position embeddings become one node each:
//   x * cos + concat(-second half of x, first half of x) * sin -> rotate(x, cos, sin)
//   stack(a * cos - b * sin, a * sin + b * cos), where a and b are x[..., 0] and x[..., 1] -> rotate(x, cos, sin)
Error RecognizeRotations(Graph& graph, Method& method);

}  // namespace preheat
