// The inner loops of softmax and norms that work on many lines of a tensor at once. They may read kOverreadBytes too
// far.
#pragma once

#include "kernels/cpu/axis/panels.h"

namespace preheat {

// ((x - center) * factor + shift) * scale + bias. The first three are for each column, and padded to kMaxLanes. The
// last two are for each row.
struct ColumnStandardization {
  const float* centers;
  const float* factors;
  const float* shifts;
  const float* scales;
  const float* biases;
};

// A norm of each row, with a scale and a bias for each column.
struct RowNorm {
  static constexpr int64_t kMaxRows = 16;
  bool rms;
  float epsilon;
  const float* scales;
  const float* biases;
};

struct NormLoops {
  // Normalizes up to kMaxRows short rows. It writes nothing, and gives false, if f32 cannot hold their statistics.
  bool (*normalize_rows)(const RowNorm& norm, const Panel& from, int64_t rows, int64_t columns, const Panel& to);

  // In the others, each column is a line.
  // Works in place, on a number of columns that is a multiple of kMaxLanes.
  void (*softmax)(bool logarithm, bool zero_if_masked, const Panel& x, int64_t rows, int64_t columns);
  // Gives each column's sums of x - center and of its square. The three arrays are padded to kMaxLanes.
  void (*deviations)(const Panel& x, int64_t rows, int64_t columns, const float* centers, float* sums, float* squares);
  // The two panels may be the same.
  void (*standardize)(const ColumnStandardization& how, const Panel& from, int64_t rows, int64_t columns,
                      const Panel& to);

  static const NormLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
