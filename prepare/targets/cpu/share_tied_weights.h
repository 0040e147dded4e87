#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// gather(table, ids) -> packed_gather(ids, pack(table)), if a matmul of the method reads that pack. The Plan then holds
// a language model's embeddings only once, if they are also the weights of its last layer. The two are compared by
// their contents, since a delegated file holds them twice. That includes the integers and scales of quantized weights.
Error ShareTiedWeights(Graph& graph, Method& method);

}  // namespace preheat
