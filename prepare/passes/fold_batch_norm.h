#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// conv(x, w, bias) * scale + shift -> conv(x, w * scale, bias * scale + shift), for constants with one number for each
// channel. Likewise for a matmul, and for a normalize.
Error FoldBatchNorm(Graph& graph, Method& method);

}  // namespace preheat
