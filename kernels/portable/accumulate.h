#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The cumulative sum, or product, along an axis. The result has the input's dtype.
struct AccumulateAttributes {
  int64_t axis;
  int64_t multiply;
};
extern const Kernel kAccumulate;

}  // namespace preheat
