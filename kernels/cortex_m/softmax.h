#pragma once

#include "runtime/kernel.h"

namespace preheat {

// These have the operand and attributes of softmax, for f32. Only the second links a function of the C library.
extern const Kernel kCortexSoftmax;
extern const Kernel kCortexLogSoftmax;

}  // namespace preheat
