#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// quantize(matmul(dequantize(a), dequantize(b))) -> quantized_matmul(a, transpose(b)). Application processors do
// without it, since their f32 GEMM is faster than that kernel.
Error FuseInt8MatMul(Graph& graph, Method& method);

}  // namespace preheat
