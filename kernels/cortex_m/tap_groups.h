// Drives the fast int8 depthwise loops. They compute a run of pixels at a time, and skip the taps in the padding.
#pragma once

#include "kernels/cortex_m/int8_conv.h"

namespace preheat::cortex {

inline constexpr Index kMaxGroupTaps = 3;

// Neighbouring taps of one row. The offsets count bytes from the group before. A list ends with a group of no taps,
// whose offsets lead to the next channels of the pixel, and to the panel's multipliers.
struct TapGroup {
  int32_t x;
  int32_t weights;
  int32_t taps;
};

// The operands of a microkernel. The assembly loads them in this order.
struct DepthwiseRun {
  int32_t zero_point;
  TapGroup* groups;  // The microkernel may overwrite them.
  const int8_t* x;
  const int32_t* panels;
  int8_t* results;
  Index channels;
  Index pixels;
  Index x_step;
  Index result_step;
  Index tap_step;
  int32_t input_zero_point;
  int32_t min;
  int32_t max;
};

Scratch TapGroupScratch(const Call& call);

// Calls `compute` for runs that cover the result. A panel has `lanes` channels. Fails if the input spans more bytes
// than a TapGroup can count.
Status ForEachDepthwiseRun(const Call& call, const CortexInt8ConvAttributes& conv, Index lanes,
                           void (*compute)(const DepthwiseRun&));

// Does what the microkernels do, in plain C++. requantize(sum, address of the multiplier) gives a result.
template <Index kLanes, typename Requantize>
void ComputeRunPlainly(const DepthwiseRun& run, const Requantize& requantize) {
  for (Index pixel = 0; pixel < run.pixels; ++pixel) {
    const int8_t* x = run.x + pixel * run.x_step;
    const int32_t* panel = run.panels;
    for (Index first = 0; first < run.channels; first += kLanes, panel += kLanes) {
      uint32_t sums[kLanes];
      std::copy_n(panel, kLanes, sums);
      const auto* weights = reinterpret_cast<const int8_t*>(panel + kLanes);
      for (const TapGroup* group = run.groups;; ++group) {
        x += group->x;
        weights += group->weights;
        if (group->taps == 0) break;
        for (Index i = 0; i < group->taps * kLanes; ++i) {
          sums[i % kLanes] += (x[i / kLanes * run.tap_step + i % kLanes] - run.input_zero_point) * weights[i];
        }
      }
      panel = reinterpret_cast<const int32_t*>(weights);
      for (Index lane = 0; lane < std::min(kLanes, run.channels - first); ++lane) {
        run.results[pixel * run.result_step + first + lane] =
            requantize(static_cast<int32_t>(sums[lane]), panel + lane);
      }
    }
  }
}

}  // namespace preheat::cortex
