#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// matmul(softmax(matmul(q, k) * scale + mask), v) -> attention(q, k, v, mask), which never stores the scores.
Error FuseAttention(Graph& graph, Method& method);

}  // namespace preheat
