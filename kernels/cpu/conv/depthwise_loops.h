#pragma once

#include "kernels/cpu/conv/conv_loops.h"
#include "kernels/cpu/gemm/store_sums.h"
#include "kernels/cpu/simd/keep_in_register.h"

namespace preheat {

// Slides the window over several outputs at once, so that an input is loaded once for all that use it. Without
// kUnrollsWide, a window of more than 3 taps gets the general loop.
template <typename Isa, bool kUnrollsWide = true>
class DepthwiseLoops {
 public:
  using T = typename Isa::Element;

  static void Convolve(const DepthwiseArgs<T>& run) {
    if (run.dilation == 1 && run.stride == 1) {
      if (run.taps == 3) return Slide<3, 1>(run);
      if (kUnrollsWide && run.taps == 5) return Slide<5, 1>(run);
      if (kUnrollsWide && run.taps == 7) return Slide<7, 1>(run);
      if (kUnrollsWide && run.taps >= kPiece) return SlideInPieces(run);
    } else if (run.dilation == 1 && run.stride == 2) {
      if (run.taps == 3) return Slide<3, 2>(run);
      if (kUnrollsWide && run.taps == 5) return Slide<5, 2>(run);
    } else if (run.dilation > 1 && run.stride == 1 && run.taps >= 3 && run.outputs > run.dilation * kOutputs * 2 / 3) {
      return Interleave(run);
    }
    Slide<1, 1>(run);
  }

 private:
  using Vector = typename Isa::Vector;
  static constexpr int kOutputs = kDepthwiseOutputs;
  static constexpr int kPiece = 4;  // A window without a loop of its own is taken so many taps at a time.
#if defined(__aarch64__)
  // With one vector of channels, these cores would spend more slots on addresses than on multiplications.
  static constexpr int kWideVectors = 2;
#else
  static constexpr int kWideVectors = 1;
#endif

  static constexpr uint32_t kAll = UINT32_MAX;  // Every input of every piece lies in the line.

  // Up to kOutputs adjacent outputs.
  struct Block {
    const DepthwiseArgs<T>& run;
    const Bounds<Isa>& bounds;
    int64_t output;
    int64_t start;  // The position of its first input.

    // Gives a bit for each of `count` inputs, `step` apart from `first` on, that lies in the line.
    uint32_t Inside(int64_t first, int64_t step, int count) const {
      const auto below = [count](int64_t end) { return (1U << (end < 0 ? 0 : end < count ? end : count)) - 1; };
      if (step == 1) return below(run.line_length - first) & ~below(-first);
      uint32_t bits = 0;
      for (int i = 0; i < count; ++i, first += step) bits |= uint32_t{first >= 0 && first < run.line_length} << i;
      return bits;
    }
  };

  // Outputs that are as far apart as the taps share their inputs, just as adjacent ones do without dilation.
  static void Interleave(const DepthwiseArgs<T>& run) {
    const int64_t step = run.dilation;
    DepthwiseArgs<T> part = run;
    part.dilation = 1;
    part.pixel_stride *= step;
    part.to.stride *= step;
    part.to.addend_stride *= step;
    for (int64_t first = 0; first < step; ++first) {
      const int64_t pixel = ((run.start + first) % step + step) % step;
      part.shift = pixel * run.pixel_stride;
      part.line_length = (run.line_length - pixel + step - 1) / step;
      part.start = (run.start + first - pixel) / step;
      part.outputs = (run.outputs - first + step - 1) / step;
      part.to.data = run.to.data + first * run.to.stride;
      if (run.to.addend != nullptr) part.to.addend = run.to.addend + first * run.to.addend_stride;
      Convolve(part);
    }
  }

  static void SlideInPieces(const DepthwiseArgs<T>& run) {
    const int64_t wide = WideChannels(run);
    const Bounds<Isa> bounds(run.to);
    for (Block block{run, bounds, 0, run.start}; block.output < run.outputs; block.output += kOutputs) {
      const bool is_inside = block.start >= 0 && block.start + kOutputs + run.taps - 1 <= run.line_length;
      Multiply<kPiece, 1, kWideVectors, kOutputs>(block, is_inside ? kAll : 0, 0, wide);
      if (wide < run.channels) Multiply<1, 1, 1, kOutputs>(block, 0, wide, run.channels);
      block.start += kOutputs;
    }
  }

  // The channels that are taken kWideVectors at a time.
  static int64_t WideChannels(const DepthwiseArgs<T>& run) {
    constexpr int64_t kWidth = kWideVectors * Isa::kLanes;
    return kWideVectors == 1 ? run.channels : run.channels / kWidth * kWidth;
  }

  // Holds all kTaps weights of a line in registers. With kTaps of 1 it takes any window, a tap at a time.
  template <int kTaps, int kStride>
  static void Slide(const DepthwiseArgs<T>& run) {
    constexpr int kInputs = (kOutputs - 1) * kStride + kTaps;
    // With the usual padding, only this many inputs at each end of a block can lie outside the line.
    constexpr int kEnds = kTaps / 2;
    constexpr uint32_t kMiddle = (1U << (kInputs - kEnds)) - (1U << kEnds);
    const int64_t wide = WideChannels(run);
    const Bounds<Isa> bounds(run.to);
    for (Block block{run, bounds, 0, run.start}; block.output < run.outputs; block.output += kOutputs) {
      uint32_t inside = 0;
      if (kTaps == 1) {
        const int64_t last = block.start + (run.taps - 1) * run.dilation;
        inside = block.Inside(block.start, run.stride, kInputs) & block.Inside(last, run.stride, kInputs);
      } else {
        const int64_t needed = (run.outputs - block.output - 1) * kStride + kTaps;
        inside = block.Inside(block.start, 1, needed < kInputs ? static_cast<int>(needed) : kInputs);
      }
      if ((inside & kMiddle) == kMiddle) {
        Multiply<kTaps, kStride, kWideVectors, kEnds>(block, inside, 0, wide);
      } else {
        Multiply<kTaps, kStride, kWideVectors, kInputs>(block, inside, 0, wide);
      }
      if (wide < run.channels) Multiply<kTaps, kStride, 1, kInputs>(block, inside, wide, run.channels);
      block.start += kOutputs * run.stride;
    }
  }

  // Adds the products with kTaps adjacent taps. Of the kTested inputs at each end, it skips those without a bit in
  // `inside`. Addresses are integers, since those in the padding lie outside the image.
  template <int kTaps, int kStride, int kVectors, int kTested>
  [[gnu::always_inline]] static void AddTaps(const T* taps, uintptr_t address, uintptr_t step_bytes, uint32_t inside,
                                             Vector (&sums)[kOutputs][kVectors]) {
    constexpr int kInputs = (kOutputs - 1) * kStride + kTaps;
    Vector weights[kTaps][kVectors];
    PREHEAT_UNROLL
    for (int i = 0; i < kTaps * kVectors; ++i) {
      weights[i / kVectors][i % kVectors] =
          Isa::Load(taps + i / kVectors * kDepthwisePanelWidth + i % kVectors * Isa::kLanes);
    }
    Vector inputs[kInputs][kVectors];
    const auto load = [&](int i, uintptr_t from) __attribute__((always_inline)) {
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        inputs[i][v] = Isa::Load(reinterpret_cast<const T*>(from) + v * Isa::kLanes);
        if (kTaps > 1) KeepInRegister(inputs[i][v]);
      }
    };
    // NOLINTNEXTLINE(misc-redundant-expression): some instantiations test every input.
    const auto is_tested = [](int i) { return i < kTested || i >= kInputs - kTested; };
    // An in-order core must load an input while it multiplies the one before, for which the widest window leaves
    // no registers.
    const auto is_early = [&](int i) { return kVectors > 1 && kTaps < 7 && i > 0 && i < kInputs && !is_tested(i); };
    PREHEAT_UNROLL
    for (int i = 0; i < kInputs; ++i, address += step_bytes) {
      if (is_early(i + 1)) load(i + 1, address + step_bytes);
      if (is_tested(i) && __builtin_expect((inside >> i & 1) == 0, 0)) continue;
      if (!is_early(i)) load(i, address);
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        PREHEAT_UNROLL
        for (int o = 0; o < kOutputs; ++o) {
          const int tap = i - o * kStride;
          if (tap >= 0 && tap < kTaps) sums[o][v] = Isa::MultiplyAdd(inputs[i][v], weights[tap][v], sums[o][v]);
        }
      }
      if (i + 1 != kInputs - kTested) continue;
      PREHEAT_UNROLL
      for (auto& sum : sums) ComputeHere(sum);
    }
  }

  // Computes the channels [begin, end).
  template <int kTaps, int kStride, int kVectors, int kTested>
  [[gnu::noinline]] static void Multiply(const Block& block, uint32_t inside, uint64_t begin, uint64_t end) {
    const DepthwiseArgs<T>& run = block.run;
    const Bounds<Isa>& bounds = block.bounds;
    const int64_t output = block.output;
    const int64_t start = block.start;
    const int64_t window = run.taps;
    const uintptr_t pixel_bytes = run.pixel_stride * sizeof(T);
    const uintptr_t step_bytes = kTaps == 1 ? run.stride * pixel_bytes : pixel_bytes;
    const uintptr_t tap_bytes = run.dilation * pixel_bytes;
    const uintptr_t start_bytes = run.shift * sizeof(T) + start * pixel_bytes;
    const auto* const lines_end = run.lines + run.line_count;
    for (uint64_t channel = begin; channel < end; channel += kVectors * Isa::kLanes) {
      const T* panel = run.panels + channel / kDepthwisePanelWidth * run.panel_stride + channel % kDepthwisePanelWidth;
      Vector sums[kOutputs][kVectors];
      PREHEAT_UNROLL
      for (int o = 0; o < kOutputs; ++o) {
        if (kWideVectors > 1) asm volatile("" : "+r"(panel));  // Loads cost these cores less than copies.
        PREHEAT_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[o][v] = Isa::Load(panel + v * Isa::kLanes);
      }
      const uintptr_t offset = channel * sizeof(T) + start_bytes;
      for (const auto* line = run.lines; line != lines_end; ++line) {
        const T* taps = panel + (1 + line->first_tap) * kDepthwisePanelWidth;
        uintptr_t address = reinterpret_cast<uintptr_t>(line->pixels) + offset;
        int64_t tap = 0;
        if constexpr (kTaps == kPiece) {
          for (; tap + kPiece <= window; tap += kPiece, address += kPiece * pixel_bytes) {
            if (inside != kAll) inside = block.Inside(start + tap, 1, kOutputs + kPiece - 1);
            asm("" : "+r"(inside));
            AddTaps<kPiece, 1, kVectors, kTested>(taps + tap * kDepthwisePanelWidth, address, pixel_bytes, inside,
                                                  sums);
          }
        }
        if constexpr (kTaps == 1 || kTaps == kPiece) {
          for (; tap < window; ++tap, address += tap_bytes) {
            if (kTested > 0 && inside != kAll)
              inside = block.Inside(start + tap * run.dilation, kTaps == 1 ? run.stride : 1, kOutputs);
            asm("" : "+r"(inside));
            AddTaps<1, 1, kVectors, kTested>(taps + tap * kDepthwisePanelWidth, address, step_bytes, inside, sums);
          }
        } else {
          asm("" : "+r"(inside));  // Otherwise each bit would be given a register of its own.
          AddTaps<kTaps, kStride, kVectors, kTested>(taps, address, step_bytes, inside, sums);
        }
      }
      StoreTile<Isa>(sums, run.outputs - output, kVectors > 1 ? kVectors * Isa::kLanes : end - channel, run.to, bounds,
                     output, channel);
    }
  }
};

}  // namespace preheat
