#pragma once

#include "kernels/portable/indexing.h"
#include "runtime/kernel.h"

namespace preheat {

// Stored in Plans: append only.
enum class ScatterOp : int64_t { kReplace, kAdd, kMultiply, kMinimum, kMaximum };

struct ScatterAttributes {
  Indexing indexing;
  ScatterOp op;
};

// scatter(x, values, indices...) is x with each element of the selection combined with its value, in row-major order.
// The values have x's dtype. They broadcast to the selection, except that per element they have rank 0 or else are at
// least as large, and the excess is ignored. An index out of range is an error, found before anything is written. In
// place, only the selection is touched.
extern const Kernel kScatter;

}  // namespace preheat
