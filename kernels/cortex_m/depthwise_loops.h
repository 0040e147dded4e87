// The int8 depthwise microkernels for runs of pixels.
#pragma once

#include "kernels/cortex_m/tap_groups.h"

namespace preheat::cortex {

// For the DSP extension. It takes kWidePanel with fixed-point multipliers, and saturates to all of int8.
void ComputeRunWithSimd32(const DepthwiseRun& run);

// For Helium. It takes kEightLanePanel.
void ComputeRunWithHelium(const DepthwiseRun& run);

}  // namespace preheat::cortex
