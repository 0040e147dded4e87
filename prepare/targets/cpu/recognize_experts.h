#pragma once

#include "prepare/passes/pass.h"

namespace preheat {

// matmul(x, views(gather(experts, ids))) -> expert_matmul(x, pack(experts), ids), and likewise with the experts on the
// left. `experts` is a constant stack of matrices, of floats or of quantized weights, so no matrix is copied in a call.
Error RecognizeExperts(Graph& graph, Method& method, const PassContext& context);

}  // namespace preheat
