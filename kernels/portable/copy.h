#pragma once

#include "kernels/portable/views.h"
#include "runtime/kernel.h"

namespace preheat {

// The input's elements in memory of their own. The two layouts may differ, which makes this the transposing kernel.
extern const Kernel kCopy;

// Converts between any dtypes, except from complex to bool.
struct CastAttributes {
  DType dtype;
};
extern const Kernel kCast;

// The present size of an axis (AxisAttributes), as an i64 of rank 0.
extern const Kernel kSize;

}  // namespace preheat
