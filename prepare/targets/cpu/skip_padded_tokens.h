#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// layers(x) -> scatter(zeros, layers(gather(x, rows)), rows), where `rows` are the tokens that can reach a result in
// this call. The others are padding, which attention hides and pooling multiplies by zero. Attention keeps its layout,
// and skips those queries. If an operand of the layers is not finite, every token is computed, since zero times NaN is
// NaN.
Error SkipPaddedTokens(Graph& graph, Method& method);

}  // namespace preheat
