#include "kernels/cortex_m/float_loops.h"

namespace preheat::cortex {
namespace {

// Fused where that is one instruction, as in XNNPACK's microkernels.
float AddProduct(float sum, float a, float b) {
#ifdef __FP_FAST_FMAF
  return __builtin_fmaf(a, b, sum);
#else
  return sum + a * b;
#endif
}

}  // namespace

void ComputeDepthwise(const DepthwisePixel<float>& pixel) {
  constexpr Index kLanes = kWidePanel.lanes;
  const auto* panel = reinterpret_cast<const float*>(pixel.panels);
  for (Index first = 0; first < pixel.channels; first += kLanes, panel += (1 + pixel.depth) * kLanes) {
    float sums[kLanes] = {panel[0], panel[1], panel[2], panel[3]};
    for (const Tap* tap = pixel.taps; tap != pixel.taps_end; ++tap) {
      const float* x = pixel.x + first + tap->x;
      const float* weights = panel + kLanes + tap->weight;
#pragma GCC unroll 4
      for (Index lane = 0; lane < kLanes; ++lane) sums[lane] = AddProduct(sums[lane], x[lane], weights[lane]);
    }
#pragma GCC unroll 4
    for (Index lane = 0; lane < kLanes; ++lane) {
      if (first + lane < pixel.channels) pixel.results[first + lane] = sums[lane];
    }
  }
}

}  // namespace preheat::cortex
