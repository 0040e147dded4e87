#pragma once

#include "kernels/portable/views.h"
#include "runtime/kernel.h"

namespace preheat {

// Copies the input. The result's strides may differ from the input's, so this kernel also does transposes.
extern const Kernel kCopy;

// Converts between any dtypes, except from complex to bool.
struct CastAttributes {
  DType dtype;
};
extern const Kernel kCast;

// Gives the size that an axis (AxisAttributes) has in this call, as an i64 of rank 0.
extern const Kernel kSize;

}  // namespace preheat
