#pragma once

#include "kernels/common/requantize.h"
#include "prepare/passes/int8_encoding.h"

namespace preheat {

// Adds the quantized_conv that equals a conv or a matmul whose result is quantized with this scale. Gives null, and
// adds nothing, unless the input is dequantized, the weight is constant int8 with a scale for each filter or one for
// all, and the bias is constant.
Value* AddQuantizedGemm(Builder& b, const Node& gemm, float scale, const Requantization& result);

}  // namespace preheat
