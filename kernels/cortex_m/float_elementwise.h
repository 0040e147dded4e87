// Versions of unary and binary for f32, which firmware uses because the portable ones link every function and dtype.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Computes the functions of cortex::Activation.
extern const Kernel kCortexUnary;
// Computes exp, sigmoid, SiLU and tanh, for which it links the C library.
extern const Kernel kCortexExponential;
// Computes add, subtract, multiply, divide, minimum and maximum, followed by a cortex::Activation.
extern const Kernel kCortexBinary;

}  // namespace preheat
