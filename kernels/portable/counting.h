// Kernels that count equal elements.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// bincount(indices[N], weights[N]?) has `length` elements. Element i is the number of indices that equal i, as an i64,
// or the sum of their weights, which are f32 or f64. An index out of range is an error.
struct BincountAttributes {
  int64_t length;
};
extern const Kernel kBincount;

// run_lengths(x[N, M]) finds the K runs of equal rows that follow each other. Its three i64 results are each run's
// first row [K], each run's length [K], and each row's run [N]. NaN equals nothing.
extern const Kernel kRunLengths;

}  // namespace preheat
