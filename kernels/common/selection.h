#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The kernels of a build that leaves some out, which PortableKernels() and FastKernels() then both return. It is
// defined by the source file that `preheat kernels` or cmake/selection.cmake writes.
KernelList SelectedKernels();

}  // namespace preheat
