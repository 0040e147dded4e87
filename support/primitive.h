#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Returns the primitive that an optimized kernel replaces, or else the kernel itself.
inline const Kernel& PrimitiveOf(const Kernel& kernel) {
  return kernel.replaces != nullptr ? *kernel.replaces : kernel;
}

}  // namespace preheat
