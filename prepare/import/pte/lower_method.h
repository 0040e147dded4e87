#pragma once

#include "prepare/import/pte/aliases.h"

namespace preheat::pte {

struct AnalyzedMethod {
  MethodCode code;
  Block body;
  Aliases aliases;
};

// Builds the body of `method`, whose inputs, outputs and states must already be filled in.
Error LowerMethod(const AnalyzedMethod& source, const StoredData& data, Callees& callees, Graph& graph, Method& method);

}  // namespace preheat::pte
