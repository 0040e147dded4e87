#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// gather(x, [2,1,0,1,2,...]) -> pad(x), which is how the exporter spells reflect and replicate padding along each axis.
// Pads of different axes are then merged.
Error RecognizePadding(Graph& graph, Method& method);

}  // namespace preheat
