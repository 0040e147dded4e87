#pragma once

#include <string>

#include "prepare/graph/graph.h"

namespace preheat {

// A method as text, one node a line.
std::string Print(const Graph& graph, const Method& method);

}  // namespace preheat
