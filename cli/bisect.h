// Finds the pass and the node where an optimized Plan parts from the plain one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/trace.h"

namespace preheat::cli {

// Calls the method, always on the same inputs, in a Plan made without some passes.
using Tracer = std::function<Trace(const std::vector<std::string>& disabled_passes, bool keep_nodes)>;

// Gives nothing if `passes` keep the outputs of `plain`. Otherwise it switches them on one after another, and says
// which is the first to change the outputs or to fail, and which node is then the first to differ.
std::optional<std::string> BisectPasses(const Trace& plain, const std::vector<std::string>& passes,
                                        const Tracer& tracer);

}  // namespace preheat::cli
