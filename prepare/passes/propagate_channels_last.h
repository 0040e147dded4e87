#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// op(permute(x)) -> permute(op(x)), for a permute that moves the last axis. The permutes around convs and pools then
// meet and cancel.
Error PropagateChannelsLast(Graph& graph, Method& method);

}  // namespace preheat
