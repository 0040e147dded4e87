// The importer of PyTorch Mobile's files.
#pragma once

#include "prepare/import/import.h"

namespace preheat::ptl {

// Imports a .ptl. Returns null, and no error, if the file is in another format.
Expected<std::unique_ptr<Graph>> ImportProgram(const ImportSources& sources);

}  // namespace preheat::ptl
