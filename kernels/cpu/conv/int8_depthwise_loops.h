// The int8 depthwise microkernel for x86, which multiplies two taps at a time. It reads the paired layout.
#pragma once

#include "kernels/cpu/conv/int8_depthwise_microkernels.h"
#include "kernels/cpu/gemm/int8_loops.h"

namespace preheat {

template <typename Isa>
class Int8DepthwiseLoops {
 public:
  static void Convolve(const Int8DepthwiseArgs& args) {
    constexpr int64_t kThreeByThree = 10;
    args.tap_count == kThreeByThree ? ConvolveTaps<kThreeByThree>(args) : ConvolveTaps<0>(args);
  }

 private:
  using Ints = typename Isa::Ints;

  // With a kTaps of 0 it takes any number of taps. Otherwise a panel stays in registers for all outputs, if it fits.
  template <int64_t kTaps>
  static void ConvolveTaps(const Int8DepthwiseArgs& given) {
    constexpr int kHeld = 2 + (Isa::kRegisters >= 32 ? kTaps : 0);
    const Int8DepthwiseArgs args = given;  // The stores cannot alias a copy.
    const int64_t tap_count = kTaps != 0 ? kTaps : args.tap_count;
    const int8_t* taps[kTaps != 0 ? kTaps : kMaxInt8DepthwiseTaps];
    for (int64_t tap = 0; tap < tap_count; ++tap) taps[tap] = args.taps[tap];
    const VectorRequantizer<Isa> requantizer(args.out.requantization);
    const std::byte* panel = args.panels;
    for (int64_t channel = 0; channel < args.channels; channel += 2 * Isa::kLanes) {
      Ints held[kHeld];
      PREHEAT_UNROLL
      for (int i = 0; i < kHeld; ++i) held[i] = Isa::LoadInts(panel + i * sizeof(Ints));
      const auto weights = [&](int64_t i) {
        return kHeld > 2 ? held[2 + i] : Isa::LoadInts(panel + (2 + i) * sizeof(Ints));
      };
      int8_t* out = args.out.data + channel;
      for (int64_t output = 0, offset = channel; output < args.outputs;
           ++output, offset += args.step, out += args.out.stride) {
        Ints first = held[0];
        Ints second = held[1];
#pragma GCC unroll 5
        for (int64_t tap = 0; tap < tap_count; tap += 2) {
          const Ints a = Isa::LoadInt8AsInt16(taps[tap] + offset);
          const Ints b = Isa::LoadInt8AsInt16(taps[tap + 1] + offset);
          first = Isa::DotPairs16(first, Isa::InterleaveLow16(a, b), weights(tap));
          second = Isa::DotPairs16(second, Isa::InterleaveHigh16(a, b), weights(tap + 1));
        }
        const Ints scaled = requantizer.Scale(first, second, panel + (2 + tap_count) * sizeof(Ints));
        Isa::template StoreHalf<0>(out, Isa::GatherLow64(requantizer.ToInt8(scaled, scaled)), args.channels - channel);
      }
      panel += (4 + tap_count) * sizeof(Ints);
    }
  }
};

}  // namespace preheat
