#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The reference kernels of all primitives. Each handles every dtype and stride that its shape rule allows.
KernelList PortableKernels();

}  // namespace preheat
