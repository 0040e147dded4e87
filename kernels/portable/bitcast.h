#pragma once

#include "kernels/portable/copy.h"
#include "runtime/kernel.h"

namespace preheat {

// Reads the bytes of the input as elements of another dtype (CastAttributes). If the two dtypes differ in size, the
// last axis keeps its number of bytes.
extern const Kernel kBitcast;

}  // namespace preheat
