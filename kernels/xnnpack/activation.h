#pragma once

#include "kernels/portable/unary.h"

namespace preheat {

// Applies a checked operation in place.
void ApplyActivation(const UnaryAttributes& activation, float* values, int64_t count);

}  // namespace preheat
