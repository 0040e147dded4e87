#pragma once

#include "prepare/passes/pass.h"

namespace preheat {

// Tiles as little of the method as brings its arena within the context's limit, if there is one. If nothing does, the
// error gives the smallest arena that was found.
Error FitArena(Graph& graph, Method& method, const PassContext& context);

}  // namespace preheat
