// Choosing and naming the instruction sets that this process uses.
#pragma once

#include <string>

#include "support/error.h"

namespace preheat {

Error DisableCpuFeaturesByName(const char* names);

// Fails if the environment variable has a name that is no feature's.
Error CheckCpuFeatureVariable();

std::string UsedCpuFeatureNames();

}  // namespace preheat
