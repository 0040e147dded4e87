// Kernels that order elements along one axis. NaN counts as the largest, unless said otherwise, and -0 equals 0.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// (values, i64 indices) of the first `count` elements of a stable sort.
struct SortAttributes {
  int64_t axis;
  int64_t descending;
  int64_t count;  // Or -1, for all.
};
extern const Kernel kSort;

// (values, i64 indices) of the smallest or largest elements, where NaN always wins. The axis keeps a size of 1, and the
// first of equals wins; or, if `running`, each position has the last winner up to there.
struct ExtremumAttributes {
  int64_t axis;
  int64_t largest;
  int64_t running;
};
extern const Kernel kExtremum;

// search(sorted, values) gives, as i64, where each value would go in its span of the last axis: before its equals, or
// with `right` after them. The two have one dtype, and either the same leading axes or `sorted` has rank 1.
struct SearchAttributes {
  int64_t right;
};
extern const Kernel kSearch;

}  // namespace preheat
