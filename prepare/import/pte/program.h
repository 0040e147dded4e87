// Imports an ExecuTorch program. Each method passes through the files of this folder in this order:
//
//   value_table, instructions   check everything, and list what is unsupported
//   control_flow                turns jumps into nested blocks
//   aliases, states             read the memory plan, for the views and the state that only it records
//   lower_method                builds the graph, with cell_access and variables making the cells immutable
#pragma once

#include "prepare/import/import.h"

namespace preheat::pte {

// Imports every method of a .pte or a .bpte.
Expected<std::unique_ptr<Graph>> ImportProgram(const ImportSources& sources);

}  // namespace preheat::pte
