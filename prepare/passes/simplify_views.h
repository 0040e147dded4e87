#pragma once

#include "prepare/passes/rewrite.h"

namespace preheat {

// Merges permutes and reshapes, takes the reshapes around a matmul away, and drops what changes nothing.
Error SimplifyViews(Graph& graph, Method& method);

// Its rules, for the passes that make new views.
Rules ViewRules();

}  // namespace preheat
