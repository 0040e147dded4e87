#pragma once

#include "runtime/kernel.h"

namespace preheat {

// roi_align(x[N, H, W, C], regions[K, 5]) = [K, height, width, C], all f32 or all f64. A region is the index of an
// image and the corners (x1, y1, x2, y2). It is divided into bins, and each result is the mean of a regular grid of
// bilinear samples within its bin. A sample that is more than one pixel outside of the image counts as zero.
struct RoiAlignAttributes {
  int64_t height;
  int64_t width;
  double scale;     // Converts a corner's coordinates to pixels of x.
  int64_t samples;  // A bin's samples along each axis. If 0 or less, there is one for each pixel of the bin.
  // If 1, the center of pixel i is at i + 0.5. If 0, it is at i, and a region spans at least one pixel.
  int64_t aligned;
};
extern const Kernel kRoiAlign;

}  // namespace preheat
