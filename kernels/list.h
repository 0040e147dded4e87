#pragma once

#include "runtime/kernel.h"

namespace preheat {

// All optimized kernels. Those for Cortex-M are among them, so that a firmware's Plan runs on any CPU.
KernelList FastKernels();

// Tells apart the hosts that would prepare different Plans. It is the bits of the host's CpuFeatures.
uint64_t KernelFingerprint();

}  // namespace preheat
