// Choosing and naming the instruction sets that this process uses.
#pragma once

#include <string>

#include "support/error.h"

namespace preheat {

Error DisableCpuFeaturesByName(const char* names);

// Applies the environment variable, and ends the time in which features can be disabled. It must come before any other
// use of the host's features. It fails if the variable has an unknown name, or if this build cannot run on the CPU.
Error SettleCpuFeatures();

std::string UsedCpuFeatureNames();

}  // namespace preheat
