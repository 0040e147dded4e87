#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// A slot or a state that is neither contiguous nor channels-last becomes contiguous, for all its readers.
Error NormalizeConstantLayout(Graph& graph, Method& method);

// Makes such states contiguous. It also runs without any method, since every Plan of a model must lay them out alike.
void NormalizeStateLayout(Graph& graph);

}  // namespace preheat
