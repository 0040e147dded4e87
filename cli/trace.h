#pragma once

#include <preheat/preheat.hpp>
#include <string>
#include <vector>

#include "cli/compare.h"
#include "cli/value.h"

namespace preheat::cli {

struct NodeOutput {
  std::string node;  // For a message.
  int32_t id = -1;   // The same tensor has the same id in every Plan.
  Value value;
};

// What one call gave.
struct Trace {
  std::vector<Value> outputs;
  Precision precision;
  std::vector<NodeOutput> nodes;  // In the order in which they ran, if asked for.
};

// Makes a call, and watches its nodes. For `made_up`, see RunOn.
Trace TraceCall(Execution& execution, const preheat_method& method, const std::vector<Value>& inputs, bool made_up,
                bool keep_nodes);

}  // namespace preheat::cli
