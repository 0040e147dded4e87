// These have the operands and attributes of unary and binary, for f32. The portable ones link every function and dtype.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The functions that cortex::Activation has.
extern const Kernel kCortexUnary;
// Exp, sigmoid, SiLU and tanh, which call the C library.
extern const Kernel kCortexExponential;
// Add, subtract, multiply, divide, minimum and maximum, with an activation that cortex::Activation has.
extern const Kernel kCortexBinary;

}  // namespace preheat
