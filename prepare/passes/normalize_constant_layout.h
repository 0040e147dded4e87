#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// A slot or a state that is neither contiguous nor channels-last becomes contiguous, for all its readers.
Error NormalizeConstantLayout(Graph& graph, Method& method);

// The part for states. Every Plan of a model must lay them out alike, also one in which no method is prepared yet.
void NormalizeStateLayout(Graph& graph);

}  // namespace preheat
