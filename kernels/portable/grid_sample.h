#pragma once

#include "runtime/kernel.h"

namespace preheat {

// These two enums are numbered as in PyTorch.
enum class GridInterpolation : int64_t { kLinear, kNearest, kCubic };
enum class GridPadding : int64_t { kZeros, kBorder, kReflection };

struct GridSampleAttributes {
  GridInterpolation interpolation;
  GridPadding padding;
  int64_t align_corners;
};

#define PREHEAT_GRID_SAMPLE_FIELDS "interpolation:linear|nearest|cubic padding:zeros|border|reflection align_corners:b"

// grid_sample(x[N, spatial..., C], grid[N, places..., spatial rank]) reads x at each place of the grid, and gives
// [N, places..., C]. A place's coordinates run from -1 to 1, and the first is along the last spatial axis. All are of
// one float dtype.
extern const Kernel kGridSample;

}  // namespace preheat
