// The inner loop of a max pool with indices.
#pragma once

#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {

// Evenly spaced windows of f32 pixels. Steps are from one window to the next, and count elements.
struct IndexedWindows {
  const FoldRegion& first;
  int64_t step;
  int64_t position;                 // The index of the first window's first pixel.
  const int32_t* position_strides;  // What each of the region's axes adds to an index.
  int64_t position_step;
  int64_t count;
  int64_t channels;
  float* maxima;
  int64_t maxima_step;
  int64_t* indices;
  int64_t indices_step;
};

struct PoolLoops {
  // As in PyTorch, the index is that of the first of equal maxima, but of the last NaN.
  void (*find_maxima)(const IndexedWindows& windows);

  static const PoolLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
