#pragma once

#include "runtime/kernel.h"

namespace preheat {

inline constexpr int kMaxSpatialRank = 3;

// How a window moves over a channels-last tensor [N, spatial axes..., C]. Items past the spatial rank are zero.
struct Window {
  int64_t stride[kMaxSpatialRank];
  int64_t dilation[kMaxSpatialRank];
  int64_t pad_before[kMaxSpatialRank];
  int64_t pad_after[kMaxSpatialRank];
};

#define PREHEAT_WINDOW_FIELDS "stride:[3] dilation:[3] pad_before:[3] pad_after:[3]"

}  // namespace preheat
