#pragma once

#include "prepare/graph/graph.h"

namespace preheat {

// A rewrite that keeps a method's results. Any of them may be left out.
struct Pass {
  const char* name;
  Error (*run)(Graph& graph, Method& method);
};

// In the order in which they run. A name may occur more than once.
Span<const Pass> Passes();

}  // namespace preheat
