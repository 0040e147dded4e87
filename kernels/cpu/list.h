#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The drivers over XNNPACK's microkernels. Those for Cortex-M are among them, so that a firmware's Plan runs here.
KernelList FastKernels();

// Changes whenever this CPU would select another microkernel's packing.
uint64_t KernelFingerprint();

}  // namespace preheat
