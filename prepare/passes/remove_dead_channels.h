#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// Narrows convs and matmuls, and the nodes between them, by the channels that cannot affect a result: those that a
// filter of zeros fills with one number, which then goes into the next layers' biases, and those that the next layers
// multiply by zeros. A float layer keeps one filter of zeros, which turns an input that is not finite into NaN.
Error RemoveDeadChannels(Graph& graph, Method& method);

}  // namespace preheat
