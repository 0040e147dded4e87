#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// x[rows[:, None], columns] -> x[:, columns][rows], and then f(x[rows], y[rows]) -> f(x, y)[rows] where that repeats
// rows. A resize that is spelled as gathers, and whose sizes are dynamic, then blends the columns of each row only
// once.
Error SeparateGathers(Graph& graph, Method& method);

}  // namespace preheat
