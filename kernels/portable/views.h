#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The same elements in row-major order, with other sizes. One of them may be -1, to be inferred.
struct ReshapeAttributes {
  IntList sizes;
};
extern const Kernel kReshape;

// Result axis i is the input's axis `axes[i]`.
struct PermuteAttributes {
  IntList axes;
};
extern const Kernel kPermute;

// Repeats axes of size 1, and may add leading ones. A size of -1 keeps the input's.
struct BroadcastAttributes {
  IntList sizes;
};
extern const Kernel kBroadcast;

// Python's x[start:stop:step] along one axis, with a positive step.
struct SliceAttributes {
  int64_t axis;
  int64_t start;
  int64_t stop;
  int64_t step;
};
extern const Kernel kSlice;

// One position of an axis, which is dropped. A negative index counts from the end.
struct SelectAttributes {
  int64_t axis;
  int64_t index;
};
extern const Kernel kSelect;

// A new axis of size 1.
struct AxisAttributes {
  int64_t axis;
};
extern const Kernel kUnsqueeze;

}  // namespace preheat
