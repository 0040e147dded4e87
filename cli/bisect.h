// Finds the first pass and node at which an optimized Plan departs from the plain one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/trace.h"

namespace preheat::cli {

// Calls the method, always on the same inputs, in a Plan that is made without some passes.
using Tracer = std::function<Trace(const std::vector<std::string>& disabled_passes, const TraceOptions& options)>;

struct Verdict {
  // How the outputs differ, which pass is the first to change them or to fail, and which node then differs first.
  std::optional<std::string> fault;
  // How the outputs differ, if they do so only because the network amplifies rounding.
  std::optional<std::string> amplified_rounding;
};

// Checks whether `passes` keep the outputs of `plain`. If they do not, it switches them on one after another.
Verdict BisectPasses(const Trace& plain, const std::vector<std::string>& passes, const Tracer& tracer);

}  // namespace preheat::cli
