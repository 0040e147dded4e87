#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Finds quantization that a file spells out in casts and arithmetic, and writes it as the primitives do:
//
//   (cast(integers) - zero_points) * scales     -> dequantize, if all three are constants
//   cast(integers), as a matmul's or conv's weight -> dequantize, with a scale of 1
//   reshape(dequantize(groups))                 -> dequantize with a group size
//   gather(dequantize(table))                   -> dequantize(gather(table))
//   torchao's rounding of each row to 8 bits    -> choose_quantization, quantize and dequantize
Error RecognizeQuantization(Graph& graph, Method& method);

}  // namespace preheat
