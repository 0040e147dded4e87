// Copies between any two layouts, in blocks and on all workers.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

extern const Kernel kBlockedCopy;
extern const Kernel kBlockedConcat;
extern const Kernel kBlockedPad;

// Elements in rows and columns. Strides count elements.
struct Grid {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
};

void CopyGrid(const Grid& from, const Grid& to, int64_t rows, int64_t columns, int64_t element_bytes);

}  // namespace preheat
