#pragma once

#include "runtime/kernel.h"

namespace preheat {

// For f32, f16 and bf16, along an axis of stride 1.
extern const Kernel kVectorSoftmax;

}  // namespace preheat
