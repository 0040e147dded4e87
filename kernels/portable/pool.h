#pragma once

#include "kernels/common/window.h"
#include "runtime/kernel.h"

namespace preheat {

enum class PoolOp : int64_t { kMaximum, kAverage };

struct PoolAttributes {
  PoolOp op;
  int64_t size[kMaxSpatialRank];  // The size of the window, or of the result if the pool is adaptive.
  Window window;                  // Unused if adaptive.
  int64_t ceil_mode;
  int64_t count_padding;  // Whether padding counts in an average's divisor.
  int64_t divisor;        // Unless 0, it replaces the number of taps as an average's divisor.
  int64_t adaptive;
  int64_t with_indices;  // Adds an i64 result: each maximum's row-major position among the spatial axes.
};

#define PREHEAT_POOL_FIELDS                            \
  "op:maximum|average size:[3] " PREHEAT_WINDOW_FIELDS \
  " ceil_mode:b count_padding:b divisor adaptive:b "   \
  "with_indices:b"

// Pools x[N, spatial..., C] over one to three spatial axes.
extern const Kernel kPool;

Status InferPool(const Call& call, Results& results);

// The input positions that one result position reads along one axis: `count` of them, `step` apart.
struct PoolSpan {
  int64_t first;
  int64_t count;
  int64_t step;
  int64_t divisor;  // An average's divisor is the product of this over the axes.
};

// Returns the span that a result position reads along spatial axis `axis`. InferPool must have passed.
PoolSpan PoolSpanAt(const PoolAttributes& pool, int axis, int64_t input_size, int64_t position);

}  // namespace preheat
