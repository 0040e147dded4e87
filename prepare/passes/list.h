#pragma once

#include <vector>

#include "prepare/passes/pass.h"

namespace preheat {

// The common passes and a target's, in the order in which they run. A name may occur more than once.
std::vector<Pass> PassesWith(const TargetPasses& target);

}  // namespace preheat
