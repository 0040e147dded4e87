#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The primitives, each right for every dtype and stride.
KernelList PortableKernels();

}  // namespace preheat
