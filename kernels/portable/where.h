#pragma once

#include "runtime/kernel.h"

namespace preheat {

// where(bool condition, a, b), broadcasting. a and b have one dtype.
extern const Kernel kWhere;

}  // namespace preheat
