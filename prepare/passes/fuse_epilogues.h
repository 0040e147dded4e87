#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// conv(x) + y -> conv(x) with y as its residual, and likewise for a matmul.
Error FuseResidual(Graph& graph, Method& method);

// activation(conv(x)) -> conv(x) with that activation, and likewise for a matmul and a binary node.
Error FuseActivation(Graph& graph, Method& method);

}  // namespace preheat
