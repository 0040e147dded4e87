// The inner loop of grid sampling.
#pragma once

#include "kernels/common/window.h"
#include "kernels/portable/grid_sample.h"

namespace preheat {

// Some places at which one image is sampled.
struct SampledPlaces {
  static constexpr int64_t kCapacity = 64;
  static constexpr int64_t kMaxExtent = 1 << 29;  // The image must span fewer elements.
  static constexpr int64_t kMaxSize = 1 << 23;    // Each axis must be shorter, so that floats hold its positions.

  GridSampleAttributes sample;  // A volume must not be sampled by cubics.
  int64_t rank;
  // These are in the order of the grid's coordinates.
  int32_t sizes[kMaxSpatialRank];
  int32_t strides[kMaxSpatialRank];
  const float* image;
  int64_t channels;
  int64_t channel_stride;  // It must be 1, except for the nearest pixel.

  const float* coordinates;  // A row for each axis, which is padded to kMaxLanes.
  int64_t coordinate_stride;
  int64_t count;
  float* out;  // Each place's channels are adjacent.
  int64_t out_stride;
};

struct SampleLoops {
  void (*sample)(const SampledPlaces& places);

  static const SampleLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
