#include "kernels/cpu/simd/baseline.h"

#include "kernels/cpu/conv/int8_winograd_loops.h"
#include "kernels/cpu/gemm/grouped_loops.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/simd/neon_int16.h"

namespace preheat {

constexpr GemmFunctions kBaselineGroupedGemm = GroupedGemmLoops<Baseline, 2>::Functions();
#if defined(__ARM_NEON)
constexpr Int8WinogradFunctions kNeonInt8Winograd = Int8WinogradLoops<NeonInt16, NeonInt16Tile>::Functions();
#endif

// It takes any number of taps, where XNNPACK's end at 25. Compilers turn the loops of fixed length into vectors.
void BaselineInt8Depthwise(const Int8DepthwiseArgs& args) {
  constexpr int kChannels = 16;
  const Requantization& to = args.out.requantization;
  for (int64_t output = 0; output < args.outputs; ++output) {
    const auto* panel = reinterpret_cast<const int8_t*>(args.panels);
    for (int64_t channel = 0; channel < args.channels; channel += kChannels) {
      uint32_t sums[kChannels];
      std::memcpy(sums, panel, sizeof(sums));
      panel += sizeof(sums);
      for (int64_t tap = 0; tap < args.tap_count; ++tap, panel += kChannels) {
        const int8_t* x = args.taps[tap] + output * args.step + channel;
        for (int i = 0; i < kChannels; ++i) sums[i] += static_cast<int16_t>(x[i] * panel[i]);
      }
      const auto* multipliers = reinterpret_cast<const float*>(panel);
      panel += kChannels * sizeof(float);
      float steps[kChannels];
      for (int i = 0; i < kChannels; ++i) steps[i] = static_cast<float>(static_cast<int32_t>(sums[i])) * multipliers[i];
      VectorKernels::kBaseline.quantize(steps, std::min<int64_t>(kChannels, args.channels - channel), 1,
                                        static_cast<int>(to.zero_point), static_cast<int>(to.min),
                                        static_cast<int>(to.max), args.out.data + output * args.out.stride + channel);
    }
  }
}

}  // namespace preheat
