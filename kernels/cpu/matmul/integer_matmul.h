#pragma once

#include "runtime/kernel.h"

namespace preheat {

// A matmul of i32 without a bias, a residual or an activation. Its sums wrap around.
extern const Kernel kIntegerMatMul;

// The inner loop, which may read kOverreadBytes past a row of the matrix.
struct IntegerMatMulLoops {
  // Computes to = row matrix, where the matrix has `depth` rows that lie `stride` elements apart.
  void (*multiply_row)(const uint32_t* row, const uint32_t* matrix, int64_t stride, int64_t depth, int64_t columns,
                       uint32_t* to);

  static const IntegerMatMulLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
