#pragma once

#include "kernels/portable/unary.h"

namespace preheat {

// Applies a checked operation. `to` may be `from`, which is read up to kOverreadBytes too far.
void ApplyActivation(const UnaryAttributes& activation, const float* from, int64_t count, float* to);

inline void ApplyActivation(const UnaryAttributes& activation, float* values, int64_t count) {
  ApplyActivation(activation, values, count, values);
}

}  // namespace preheat
