#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Sort and top-k, for every dtype but f64 and u64.
extern const Kernel kRadixSort;

}  // namespace preheat
