#pragma once

#include "kernels/portable/indexing.h"
#include "runtime/kernel.h"

namespace preheat {

// gather(x, indices...) reads the elements that its attributes, an Indexing, select. An index out of range is an error.
extern const Kernel kGather;

}  // namespace preheat
