#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// The formulas of hardsigmoid, hardswish, silu, both gelus, softplus and mish -> one unary node.
Error RecognizeActivations(Graph& graph, Method& method);

}  // namespace preheat
