#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Every reduction of f32, f16 or bf16 but the product, with any strides.
extern const Kernel kVectorReduce;

}  // namespace preheat
