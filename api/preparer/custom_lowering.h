#pragma once

#include <vector>

#include "api/custom_operators.h"
#include "prepare/import/operators/op_call.h"

namespace preheat {

// Returns a lowering for each kernel of `custom`, which must outlive the lowerings.
std::vector<Operator> CustomLowerings(const CustomOperators& custom);

}  // namespace preheat
