// The inner loops of reductions that compute in the elements' own dtype. They may read kOverreadBytes past any row.
#pragma once

#include "kernels/portable/reduce.h"

namespace preheat {

struct TypedFold {
  // Folds adjacent elements into one total.
  void (*run)(const void* from, int64_t count, void* total);
  // Folds each column into its total. The stride counts elements, and `totals` is padded to kOverreadBytes.
  void (*columns)(const void* from, int64_t stride, int64_t rows, int64_t columns, void* totals);
  uint64_t neutral;  // Its first bytes are the element that a total starts as.
};

struct TypedLoops {
  // Gives null functions for a combination that has no loop.
  TypedFold (*find)(ReduceOp op, DType dtype);

  static const TypedLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
