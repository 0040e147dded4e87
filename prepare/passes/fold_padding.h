#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// conv(pad(x)) -> conv(x) with more padding, for zeros around the spatial axes.
Error FoldPadding(Graph& graph, Method& method);

}  // namespace preheat
