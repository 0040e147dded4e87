#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The smallest or largest element along an axis of f32, f16, bf16, i32 or i64, and its index.
extern const Kernel kVectorExtremum;

}  // namespace preheat
