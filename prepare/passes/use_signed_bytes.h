#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// dequantize(views(quantize(x) to u8)) -> the same in i8, with 128 taken from the levels and the zero points, since
// the integer kernels are for i8. Constants of u8 are converted ahead of time. Other tensors of u8, such as a method's
// input, are converted during the call if a conv or a matmul reads them.
Error UseSignedBytes(Graph& graph, Method& method);

}  // namespace preheat
