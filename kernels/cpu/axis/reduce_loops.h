// The inner loops of reductions along rows, and of the search for an extreme element. They may read kOverreadBytes past
// any row.
#pragma once

#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {

struct ReduceLoops {
  // Sums are added in f32, so a row should be no longer than this.
  static constexpr int64_t kLongestRow = 1024;
  static constexpr int64_t kGapColumns = 64;

  // Gives the sum, the minimum or the maximum of each row, or for f32 the sum of squares. NaN beats any number.
  void (*fold_rows)(FoldOp op, const StoredRows& rows, float* to);
  // For each of `columns` columns of a panel of `length` rows, adds the sum of |x - column|, or of its squares, to its
  // total. The totals and the panel's rows are padded with numbers to kGapColumns.
  void (*add_gaps)(bool squares, const float* x, const float* panel, int64_t length, int64_t columns, float* totals);
  // Finds the first element that equals `value`, or the first NaN. The row must hold one, and have at most kLongestRow.
  int64_t (*find)(const float* row, int64_t count, float value);
  // Updates each column's extreme value and its position, where the first of the f32 rows has the given position. NaN
  // beats any number, and the first of equals wins. Both arrays are padded to kMaxLanes.
  void (*extend_extremes)(bool largest, const StoredRows& rows, int32_t position, float* values, int32_t* positions);

  static const ReduceLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
