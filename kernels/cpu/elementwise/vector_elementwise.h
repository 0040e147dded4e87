#pragma once

#include "runtime/kernel.h"

namespace preheat {

// For f32, f16 and bf16, with any broadcast and strides.
extern const Kernel kVectorUnary;
extern const Kernel kVectorBinary;
extern const Kernel kVectorCast;

// vector_formula(operands...) evaluates the Formula (kernels/cpu/formula/formula.h) that its attribute words hold. The
// operands may have any real dtypes, and broadcast.
extern const Kernel kVectorFormula;

}  // namespace preheat
