#pragma once

#include "runtime/kernel.h"

namespace preheat {

struct AsStridedAttributes {
  IntList sizes;
  IntList strides;
  int64_t offset;
};

// A view of x[N] whose element (i, j, ...) is x[offset + i * strides[0] + j * strides[1] + ...]. Strides are >= 0.
extern const Kernel kAsStrided;

}  // namespace preheat
