#pragma once

#include "runtime/kernel.h"

namespace preheat {

// All the kernels of a build that leaves some out. Defined by the source that `preheat kernels` or
// cmake/selection.cmake writes. PortableKernels() and FastKernels() then both give these.
KernelList SelectedKernels();

}  // namespace preheat
