#pragma once

#include "runtime/kernel.h"

namespace preheat {

// For f32, f16 and bf16, with a stride of 1 on the last axis. It takes a formula.
extern const Kernel kVectorNormalize;

}  // namespace preheat
