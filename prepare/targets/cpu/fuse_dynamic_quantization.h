#pragma once

#include "prepare/passes/pass.h"

namespace preheat {

// op(dequantize(quantize(x, choose_quantization(x))), dequantize(weights)) -> dynamic_op(quantize_dynamically(x),
// pack_dynamic(weights)), for a matmul or conv, which keeps its bias, residual and activation. See
// kernels/portable/quantize.h for the pattern. Each node gets its own quantize_dynamically, for a later pass to
// merge.
//
// An input of i8 with a fixed scale goes to the same kernels, if fuse_quantization has left its conv or matmul. A
// matmul of any other input by such weights becomes weight_only_matmul. The remaining quantized weights of matmuls and
// convs become constants of floats.
Error FuseDynamicQuantization(Graph& graph, Method& method, const PassContext& context);

}  // namespace preheat
