#pragma once

#include <vector>

#include "prepare/import/pte/lower_method.h"

namespace preheat::pte {

// Fills the graph's table of states, and each method's list of them. A buffer that methods share is one entry.
// `sources` match the program's and the graph's methods. A method whose initial data cannot be found is failed.
void LinkStates(const wire::Program& program, const std::vector<AnalyzedMethod>& sources, const StoredData& data,
                Graph& graph);

}  // namespace preheat::pte
