#pragma once

#include "kernels/portable/views.h"
#include "runtime/kernel.h"

namespace preheat {

// log(cumsum(exp(x))) along an axis (AxisAttributes) of a float tensor, computed so that no step overflows.
extern const Kernel kLogCumsumExp;

}  // namespace preheat
