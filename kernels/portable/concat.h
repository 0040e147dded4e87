#pragma once

#include "kernels/portable/views.h"
#include "runtime/kernel.h"

namespace preheat {

// Joins up to kMaxInputs tensors of one dtype and rank along an axis (AxisAttributes).
extern const Kernel kConcat;

}  // namespace preheat
