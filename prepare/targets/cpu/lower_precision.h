// The passes that trade accuracy for speed. Each takes the f32 matmuls and plain convs that have constant weights of
// some size. Depthwise convs, and those of an image's few channels, gain little and lose most.
#pragma once

#include "prepare/passes/pass.h"

namespace preheat {

// Rounds the weights to 8 bits with a scale for each output channel, and the operand with one for each row or image.
Error QuantizeWeights(Graph& graph, Method& method);

// Multiplies in bf16 or f16, if the target can. Winograd's form stays in f32, since it saves more.
Error UseHalfArithmetic(Graph& graph, Method& method, const PassContext& context);

}  // namespace preheat
