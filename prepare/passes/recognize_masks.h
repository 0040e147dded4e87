#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// attention(q, k, v, mask) -> attention(q, k, v, rest of the mask, first_keys, key_ends), if the mask hides all but one
// run of keys from each query. That holds for causal masks, sliding windows and packed sequences, whether they compare
// positions or come from a constant. A mask for padding is left with one element for each key.
Error RecognizeMasks(Graph& graph, Method& method);

}  // namespace preheat
