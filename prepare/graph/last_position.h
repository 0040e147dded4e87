#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// In each method that has state, cuts every dynamic float output [batch, positions, features] to its last position.
// The pass hoist_slices then spares the work for the other positions.
Error KeepLastPositions(Graph& graph);

}  // namespace preheat
