#pragma once

#include "runtime/kernel.h"

namespace preheat {

// reshape(x) has the same elements in row-major order, with other sizes. One size may be -1, and is then inferred.
struct ReshapeAttributes {
  IntList sizes;
};
extern const Kernel kReshape;

// permute(x) reorders the axes: result axis i is the input's axis `axes[i]`.
struct PermuteAttributes {
  IntList axes;
};
extern const Kernel kPermute;

// broadcast(x) repeats axes of size 1, and may add leading ones. A size of -1 keeps the input's size.
struct BroadcastAttributes {
  IntList sizes;
};
extern const Kernel kBroadcast;

// slice(x) is Python's x[start:stop:step] along one axis, with a positive step.
struct SliceAttributes {
  int64_t axis;
  int64_t start;
  int64_t stop;
  int64_t step;
};
extern const Kernel kSlice;

// select(x) takes one position of an axis, and drops that axis. A negative index counts from the end.
struct SelectAttributes {
  int64_t axis;
  int64_t index;
};
extern const Kernel kSelect;

// The attributes of the kernels that take one axis. unsqueeze(x) inserts an axis of size 1 there.
struct AxisAttributes {
  int64_t axis;
};
extern const Kernel kUnsqueeze;

}  // namespace preheat
