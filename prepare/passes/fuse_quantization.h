#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// quantize(op(dequantize(x), ...)) -> an integer kernel on x, for int8 tensors with one constant scale and zero point.
// Views between these nodes move to the integer side, and a clamp becomes the range of the quantize node.
Error FuseQuantization(Graph& graph, Method& method);

}  // namespace preheat
