#pragma once

#include "kernels/cortex_m/taps.h"

namespace preheat::cortex {

void ComputeDepthwise(const DepthwisePixel<float>& pixel);

}  // namespace preheat::cortex
