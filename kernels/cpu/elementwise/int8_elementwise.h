// The optimized kernels for the elementwise primitives that read or write int8.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// These convert exactly between f32 and integers of 8 or 16 bits, with f32 scales and i32 zero points that do not
// change along the last axis.
extern const Kernel kInt8Quantize;
extern const Kernel kInt8Dequantize;

// Sums are in fixed point, and so a result within a thousandth of a step of a tie may be rounded the other way.
extern const Kernel kInt8Binary;

extern const Kernel kInt8LookUp;

}  // namespace preheat
