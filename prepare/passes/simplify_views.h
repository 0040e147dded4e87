#pragma once

#include "prepare/passes/rewrite.h"

namespace preheat {

// Merges permutes and reshapes, cancels the reshapes around a matmul, and drops nodes that change nothing.
Error SimplifyViews(Graph& graph, Method& method);

// The rules of SimplifyViews, which passes that add new views run as well.
Rules ViewRules();

}  // namespace preheat
