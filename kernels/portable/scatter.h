#pragma once

#include "kernels/portable/indexing.h"
#include "runtime/kernel.h"

namespace preheat {

// Plans store these numbers, so add new ones only at the end.
enum class ScatterOp : int64_t { kReplace, kAdd, kMultiply, kMinimum, kMaximum };

struct ScatterAttributes {
  Indexing indexing;
  ScatterOp op;
};

#define PREHEAT_SCATTER_FIELDS PREHEAT_INDEXING_FIELDS " op:replace|add|multiply|minimum|maximum"

// scatter(x, values, indices...) is x with each selected element combined with its value, in row-major order. The
// values have x's dtype, and broadcast to the selection. With per_element, they instead have rank 0 or are at least as
// large as the selection, and the excess is ignored. An index out of range is an error, which is found before anything
// is written. When it runs in place, the kernel touches only the selected elements.
extern const Kernel kScatter;

}  // namespace preheat
