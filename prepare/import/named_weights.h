// Weights that the caller can list and replace by name.
#pragma once

#include <string>
#include <vector>

#include "prepare/import/import.h"

namespace preheat {

// Registers the constant `stored` under `names`. Returns the caller's replacement if there is one of the same type, and
// otherwise `stored`. An importer must call this before it reads the weight or builds anything from it.
Value* NameWeight(Graph& graph, const ImportSources& sources, std::vector<std::string> names, Value* stored);

// Checks that two weights which are views of overlapping memory are either both replaced or both kept, because in
// PyTorch changing one would change the other.
Error CheckReplacedAlike(const ImportSources& sources, const std::vector<std::string>& names,
                         const std::vector<std::string>& other_names);

// Checks that every replacement names a weight of its type, and that all replacements of one tied weight are equal.
Error CheckReplacements(const Graph& graph, const ImportSources& sources);

}  // namespace preheat
