#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The logarithm of the absolute value of the gamma function, for each element of an f64 tensor. It is not an operation
// of unary, so that only the programs which need it link it.
extern const Kernel kLogGamma;

}  // namespace preheat
