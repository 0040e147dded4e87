#pragma once

#include "runtime/kernel.h"

namespace preheat {

struct SliceUpdateAttributes {
  int64_t axis;
  int64_t start;  // Not negative.
  int64_t step;   // Positive.
};

// slice_update(x, update) is x with the update at positions start, start + step, ... of an axis. The two have one
// dtype, and the same sizes on the other axes. A position past the end is an error. In place, only those positions are
// touched.
extern const Kernel kSliceUpdate;

}  // namespace preheat
