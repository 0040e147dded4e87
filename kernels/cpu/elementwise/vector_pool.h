#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Pools f32, f16 or bf16 with adjacent channels, without indices.
extern const Kernel kVectorPool;

}  // namespace preheat
