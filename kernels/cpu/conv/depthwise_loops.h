#pragma once

#include "kernels/cpu/gemm/store_sums.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {

// Slides the window over several outputs at once, so that an input is loaded once for all that use it.
template <typename Isa>
class DepthwiseLoops {
 public:
  static void Convolve(const DepthwiseArgs& run) {
    if (run.dilation == 1 && run.stride == 1) {
      if (run.taps == 3) return Slide<3, 1>(run);
      if (run.taps == 5) return Slide<5, 1>(run);
      if (run.taps == 7) return Slide<7, 1>(run);
    } else if (run.dilation == 1 && run.stride == 2) {
      if (run.taps == 3) return Slide<3, 2>(run);
      if (run.taps == 5) return Slide<5, 2>(run);
    }
    Slide<1, 1>(run);
  }

 private:
  using Vector = typename Isa::Vector;
  static constexpr int kOutputs = kDepthwiseOutputs;

  // Holds all kTaps weights of a line in registers. With kTaps of 1 it takes any window, a tap at a time.
  template <int kTaps, int kStride>
  static void Slide(const DepthwiseArgs& run) {
    // A block reads from `before` its start to `after` it.
    const int64_t window = (run.taps - 1) * run.dilation;
    const int64_t before = window < 0 ? -window : 0;
    const int64_t after = (kOutputs - 1) * run.stride + window + before;
    for (int64_t output = 0; output < run.outputs; output += kOutputs) {
      const int64_t start = run.start + output * run.stride;
      if (start >= before && start + after < run.line_length) {
        Block<kTaps, kStride, false>(run, output, start);
      } else {
        Block<kTaps, kStride, true>(run, output, start);
      }
    }
  }

  template <int kTaps, int kStride, bool kAtEdge>
  static void Block(const DepthwiseArgs& run, int64_t output, int64_t start) {
    constexpr int kInputs = (kOutputs - 1) * kStride + kTaps;
    const int64_t step = kTaps == 1 ? run.stride : 1;
    const int64_t passes = kTaps == 1 ? run.taps : 1;
    // Addresses are integers, since those in the padding lie outside the image.
    const uintptr_t pixel_bytes = run.pixel_stride * sizeof(float);
    const uintptr_t step_bytes = step * pixel_bytes;
    const auto length = static_cast<uint64_t>(run.line_length);
    for (int64_t channel = 0; channel < run.channels; channel += Isa::kLanes) {
      const auto index = static_cast<uint64_t>(channel);
      const float* panel = run.panels + index / kMaxLanes * run.panel_stride + index % kMaxLanes;
      Vector sums[kOutputs][1];
      PREHEAT_UNROLL
      for (auto& sum : sums) sum[0] = Isa::Load(panel);
      for (int64_t line = 0; line < run.line_count; ++line) {
        for (int64_t pass = 0; pass < passes; ++pass) {
          const int64_t first = start + pass * run.dilation;
          Vector weights[kTaps];
          PREHEAT_UNROLL
          for (int tap = 0; tap < kTaps; ++tap) {
            weights[tap] = Isa::Load(panel + (1 + run.lines[line].first_tap + pass + tap) * kMaxLanes);
          }
          uintptr_t address = reinterpret_cast<uintptr_t>(run.lines[line].pixels + channel) + first * pixel_bytes;
          PREHEAT_UNROLL
          for (int i = 0; i < kInputs; ++i, address += step_bytes) {
            if (kAtEdge && __builtin_expect(static_cast<uint64_t>(first + i * step) >= length, 0)) continue;
            const Vector input = Isa::Load(reinterpret_cast<const float*>(address));
            PREHEAT_UNROLL
            for (int o = 0; o < kOutputs; ++o) {
              const int tap = i - o * kStride;
              if (tap >= 0 && tap < kTaps) sums[o][0] = Isa::MultiplyAdd(input, weights[tap], sums[o][0]);
            }
          }
        }
      }
      StoreTile<Isa>(sums, run.outputs - output, run.channels - channel, run.to, output, channel);
    }
  }
};

}  // namespace preheat
