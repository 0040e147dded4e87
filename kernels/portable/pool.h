#pragma once

#include "kernels/portable/window.h"
#include "runtime/kernel.h"

namespace preheat {

enum class PoolOp : int64_t { kMaximum, kAverage };

struct PoolAttributes {
  PoolOp op;
  int64_t size[kMaxSpatialRank];  // Of the window, or of the result if adaptive.
  Window window;                  // Unused if adaptive.
  int64_t ceil_mode;
  int64_t count_padding;  // In an average's divisor.
  int64_t divisor;        // Overrides the count, unless 0.
  int64_t adaptive;
  int64_t with_indices;  // A maximum's second result: its i64 row-major position among the spatial axes.
};

#define PREHEAT_POOL_FIELDS                                                                               \
  "op:maximum|average size:[3] " PREHEAT_WINDOW_FIELDS " ceil_mode:b count_padding:b divisor adaptive:b " \
                                                       "with_indices:b"

// Pools x[N, spatial..., C] over one to three spatial axes.
extern const Kernel kPool;

}  // namespace preheat
