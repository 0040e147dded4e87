#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Reductions in the elements' own dtype: sums and extremes of the common integers and bool, and products of f32.
extern const Kernel kTypedReduce;

}  // namespace preheat
