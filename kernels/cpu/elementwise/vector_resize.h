#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Resizes f32, f16 or bf16 with adjacent channels, without antialiasing.
extern const Kernel kVectorResize;

}  // namespace preheat
