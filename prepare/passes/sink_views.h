#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// op(view(conv(x)), y) -> view(op(conv(x), inverse_view(y))), for an elementwise op and a permute or a reshape, and
// likewise after a matmul, a norm or another elementwise node. The two nodes are then neighbours, and can be fused.
Error SinkViews(Graph& graph, Method& method);

}  // namespace preheat
