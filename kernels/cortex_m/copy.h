#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Does what the portable copy does, but without linking the conversions between dtypes.
extern const Kernel kCortexCopy;

}  // namespace preheat
