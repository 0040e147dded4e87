#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Runs chains of float convs by tiles where that shrinks the arena, with tiles so large that the kernels lose no speed.
Error TileLargeTensors(Graph& graph, Method& method);

}  // namespace preheat
