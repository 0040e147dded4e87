#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// The formulas of RMS norm and layer norm -> normalize, and a softmax whose fully masked rows are then set to zero ->
// a softmax that does so itself.
Error RecognizeNorms(Graph& graph, Method& method);

}  // namespace preheat
