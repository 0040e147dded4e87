#pragma once

#include "runtime/kernel.h"

namespace preheat {

// suppress_overlaps(boxes[N, 4]) is non-maximum suppression of f32 or f64 boxes (x1, y1, x2, y2), which are listed
// from the best to the worst. It gives a bool for each box, which is true if the box is kept. A box is dropped if its
// intersection over union with an earlier box that was kept is above the threshold.
struct SuppressOverlapsAttributes {
  double threshold;
};
extern const Kernel kSuppressOverlaps;

}  // namespace preheat
