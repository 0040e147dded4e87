// Kernels that order elements along one axis. NaN counts as the largest, unless said otherwise, and -0 equals 0.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// sort(x) gives the values and the i64 indices of the first `count` elements of a stable sort.
struct SortAttributes {
  int64_t axis;
  int64_t descending;
  int64_t count;  // -1 stands for all elements.
};

#define PREHEAT_SORT_FIELDS "axis descending:b count"

extern const Kernel kSort;

// extremum(x) gives the smallest or largest element along an axis, which keeps a size of 1, and its i64 index. NaN
// beats any number, and the first of equal elements wins. With `running`, it is cummin or cummax, and the last of
// equals wins.
struct ExtremumAttributes {
  int64_t axis;
  int64_t largest;
  int64_t running;
};

#define PREHEAT_EXTREMUM_FIELDS "axis largest:b running:b"

extern const Kernel kExtremum;

// search(sorted, values) gives, as i64, where each value would go in its span of the last axis: before its equals, or
// with `right` after them. The two have one dtype, and either the same leading axes or `sorted` has rank 1.
struct SearchAttributes {
  int64_t right;
};
extern const Kernel kSearch;

}  // namespace preheat
