#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Versions of softmax for f32. Only the one for log-softmax links a function of the C library.
extern const Kernel kCortexSoftmax;
extern const Kernel kCortexLogSoftmax;

}  // namespace preheat
