// The importer of the archives that torch.export.save writes.
#pragma once

#include <set>
#include <string>

#include "prepare/import/import.h"

namespace preheat::pt2 {

// Imports a .pt2. Returns null, and no error, if the file is in another format. If `operators` is given, it gets the
// names of all operators that the programs call.
Expected<std::unique_ptr<Graph>> ImportProgram(const ImportSources& sources,
                                               std::set<std::string>* operators = nullptr);

}  // namespace preheat::pt2
