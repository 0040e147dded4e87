#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// slice_update(broadcast(number), x) -> pad(x, number), and two such pads become one. An update that is a small slice
// of the tensor being updated is copied first, so that the rest can stay in place. Circular padding is exported as
// both.
Error SimplifyUpdates(Graph& graph, Method& method);

}  // namespace preheat
