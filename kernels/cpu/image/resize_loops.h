// The inner loops of resizing. A row holds adjacent pixels of adjacent f32 channels, and may be read kOverreadBytes too
// far.
#pragma once

#include <cstdint>

namespace preheat {

// The adjacent pixels of a row that one pixel of the result is blended from.
struct ColumnTaps {
  int64_t offset;  // Where the first lies in the row.
  int64_t count;
  const float* weights;
};

struct ResizeLoops {
  static constexpr int64_t kMaxRows = 4;

  // Resizes one row to `pixels` pixels.
  void (*blend_columns)(const float* row, const ColumnTaps* taps, int64_t pixels, int64_t channels, float* to);
  // Sums 1 to kMaxRows rows of `length` floats, each times its weight. `to` may be one of them.
  void (*blend_rows)(const float* const* rows, const float* weights, int64_t count, int64_t length, float* to);

  static const ResizeLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
