#pragma once

#include <set>
#include <string>

#include "support/error.h"

namespace preheat {

// Returns the names of the operators and backends that a .pte or a .pt2 calls. It adds the rows of the table of
// lowerings that composite operators are lowered through, which are what a build for the model must keep.
Expected<std::set<std::string>> OperatorNames(Bytes file);

}  // namespace preheat
