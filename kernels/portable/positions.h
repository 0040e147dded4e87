// Primitives that make i64 positions, mostly for gather and scatter to use.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Python's range(start, stop, step).
struct IotaAttributes {
  int64_t start;
  int64_t stop;
  int64_t step;
};
extern const Kernel kIota;

// The positions of the true elements of a bool tensor, in row-major order, as [count, rank].
extern const Kernel kNonzero;

// repeat_interleave(counts[N]) holds each i counts[i] times. The integer counts must add up to `total`.
struct RepeatInterleaveAttributes {
  int64_t total;
};
extern const Kernel kRepeatInterleave;

}  // namespace preheat
