#pragma once

#include "runtime/kernel.h"

namespace preheat {

// For f32, f16 and bf16, with any broadcast and strides.
extern const Kernel kVectorUnary;
extern const Kernel kVectorBinary;
extern const Kernel kVectorCast;

}  // namespace preheat
