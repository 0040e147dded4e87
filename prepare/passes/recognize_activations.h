#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// The formulas of hardsigmoid, hardswish, silu and both gelus -> one unary node.
Error RecognizeActivations(Graph& graph, Method& method);

}  // namespace preheat
