// Reads what only the exporter's memory plan records: which tensors are views of others, and which are state.
#pragma once

#include <vector>

#include "prepare/import/pte/control_flow.h"

namespace preheat::pte {

struct Aliases {
  // For each cell, the cell that owns its elements. A cell owns itself unless it is a view or another name for a tensor
  // that is updated in place, in which case it holds its owner's logical values, reshaped.
  Indices owners;
  // The owners that are read or updated before anything defines them, in order of index.
  Indices states;
  // The ids of the planned memories that hold anything other than state.
  std::set<uint32_t> activation_memories;
};

Expected<Aliases> FindAliases(const MethodCode& code, const Block& body);

}  // namespace preheat::pte
