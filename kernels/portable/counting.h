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

// run_edges(x[N, M]) finds the K runs of equal rows that follow each other. Its i64 result [K + 1] holds each run's
// first row, and then N. NaN equals nothing.
extern const Kernel kRunEdges;

}  // namespace preheat
