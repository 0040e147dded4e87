#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The running sums, or products, along an axis, in the input's dtype.
struct AccumulateAttributes {
  int64_t axis;
  int64_t multiply;
};
extern const Kernel kAccumulate;

}  // namespace preheat
