#pragma once

#include <set>
#include <string>

#include "support/error.h"

namespace preheat {

// Returns the names of the operators and backends that a .pte or a .pt2 calls. For a .pt2 it adds the rows of the table
// of lowerings that those are lowered through, which are what a build for the model must keep.
Expected<std::set<std::string>> OperatorNames(Bytes file);

}  // namespace preheat
