#pragma once

#include <preheat/preheat.hpp>
#include <string>
#include <vector>

#include "cli/compare.h"
#include "cli/value.h"

namespace preheat::cli {

struct NodeOutput {
  std::string node;  // Describes the node in a message.
  int32_t id = -1;   // The same tensor has the same id in every Plan. It is -1 for one that a pass made.
  Value value;
};

// The results of one call.
struct Trace {
  std::vector<Value> outputs;
  Precision precision;
  std::vector<NodeOutput> nodes;  // The nodes' outputs in the order in which they ran, if they were asked for.
};

struct TraceOptions {
  bool keep_nodes = false;
  // If set, the call continues from this trace's tensors wherever they differ only by rounding. See rounding_guide.h.
  const Trace* guide = nullptr;
};

// Makes a call and observes its nodes. `made_up` says that an error should mention that the inputs were made up.
Trace TraceCall(Execution& execution, const preheat_method& method, const std::vector<Value>& inputs, bool made_up,
                const TraceOptions& options = {});

}  // namespace preheat::cli
