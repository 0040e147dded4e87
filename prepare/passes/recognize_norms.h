#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Replaces the formulas of RMS norm and layer norm by a normalize node. It also merges a softmax with a following
// `where` that zeroes its fully masked rows.
Error RecognizeNorms(Graph& graph, Method& method);

}  // namespace preheat
