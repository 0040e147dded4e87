#pragma once

#include "runtime/kernel.h"

namespace preheat {

enum class PadMode : int64_t { kConstant, kReflect, kReplicate };

struct PadAttributes {
  PadMode mode;
  IntList before;  // Both lists have an amount for each axis. A negative amount crops.
  IntList after;
};

// pad(x, value?), where the value has rank 0 and x's dtype, and is zero if absent.
extern const Kernel kPad;

}  // namespace preheat
