#pragma once

#include <string>

#include "prepare/graph/graph.h"

namespace preheat {

// A method as text, one node a line. Values (%), constants ($) and states (@) are numbered as they appear, so equal
// graphs print alike. docs/passes.md describes the form, and parse.h reads it.
std::string Print(const Graph& graph, const Method& method);

}  // namespace preheat
