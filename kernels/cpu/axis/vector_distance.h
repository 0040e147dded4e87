#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The 1-norm or 2-norm of the differences between the rows of two f32 tensors.
extern const Kernel kVectorDistance;

}  // namespace preheat
