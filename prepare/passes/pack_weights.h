#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// matmul(a, b) -> packed_matmul(a, pack_matmul(b)), and the like for conv with the cheapest of its kernels. Leaves
// alone any other node, and one that no packed kernel takes.
void PackWeights(Graph& graph, Node& node);

}  // namespace preheat
