#pragma once

#include "runtime/kernel.h"

namespace preheat {

enum class ResizeMode : int64_t { kNearest, kLinear, kCubic, kNearestExact };

struct ResizeAttributes {
  ResizeMode mode;
  int64_t height;  // The result's height and width. If they are 0, the scales give them.
  int64_t width;
  double height_scale;  // Unless 0, a scale maps positions instead of the ratio of the sizes.
  double width_scale;
  int64_t align_corners;
  int64_t antialias;
  // Makes the nearest mode use the scales even if a size stays the same or doubles, as PyTorch does in one and three
  // dimensions.
  int64_t strict_scales = 0;
};

#define PREHEAT_RESIZE_FIELDS                                                                                      \
  "mode:nearest|linear|cubic|nearest_exact height width height_scale:f width_scale:f align_corners:b antialias:b " \
  "strict_scales:b"

// Resamples x[N, H, W, C] as PyTorch's interpolate does. The modes that blend take floats and u8.
extern const Kernel kResize;

Status InferResize(const Call& call, Results& results);

}  // namespace preheat
