#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Does all that copy does, without linking the conversions between dtypes.
extern const Kernel kCortexCopy;

}  // namespace preheat
