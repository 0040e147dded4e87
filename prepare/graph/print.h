#pragma once

#include <string>

#include "prepare/graph/graph.h"

namespace preheat {

// Returns a method as text, with one node a line. Values (%), constants ($) and states (@) are numbered as they appear,
// so equal graphs print alike. docs/passes.md describes the form, and tests/support/parse_graph.h reads it.
std::string Print(const Graph& graph, const Method& method);

}  // namespace preheat
