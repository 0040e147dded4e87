#pragma once

#include "kernels/portable/indexing.h"
#include "runtime/kernel.h"

namespace preheat {

// gather(x, indices...) is the selection that its attributes, an Indexing, describe. An index out of range is an error.
extern const Kernel kGather;

}  // namespace preheat
