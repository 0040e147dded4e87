// XNNPACK's int8 depthwise microkernels end at 25 taps. This one takes any number, in the same layout.
#include "kernels/cpu/gemm/int8_microkernels.h"

#if PREHEAT_ARM
#include <arm_neon.h>

#include <cstring>

namespace preheat {
namespace {

constexpr int kChannels = kNeonDepthwiseChannels;

// As Requantizer does.
class VectorRequantizer {
 public:
  explicit VectorRequantizer(const Requantization& to)
      : low_(vdupq_n_f32(static_cast<float>(to.min - to.zero_point))),
        high_(vdupq_n_f32(static_cast<float>(to.max - to.zero_point))),
        zero_point_(vdupq_n_s8(static_cast<int8_t>(to.zero_point))) {}

  int8x16_t operator()(const int32x4_t (&sums)[4], const float* multipliers) const {
    const auto quarter = [&](int i) {
      const float32x4_t steps = vmulq_f32(vcvtq_f32_s32(sums[i]), vld1q_f32(multipliers + 4 * i));
      const float32x4_t rounded = vaddq_f32(vminq_f32(vmaxq_f32(steps, low_), high_), vdupq_n_f32(0x1.8p23F));
      return vmovn_s32(vreinterpretq_s32_f32(rounded));
    };
    const auto half = [&](int i) { return vmovn_s16(vcombine_s16(quarter(2 * i), quarter(2 * i + 1))); };
    return vaddq_s8(vcombine_s8(half(0), half(1)), zero_point_);
  }

 private:
  float32x4_t low_;
  float32x4_t high_;
  int8x16_t zero_point_;
};

}  // namespace

[[gnu::flatten]] void ConvolveInt8DepthwiseNeon(const Int8DepthwiseRun& run) {
  const VectorRequantizer requantize(run.result);
  const int8_t* const* const last_tap = run.taps + run.tile.taps;
  for (ptrdiff_t output = 0; output < run.outputs; ++output) {
    const auto* panel = reinterpret_cast<const int8_t*>(run.panels);
    for (ptrdiff_t channel = 0; channel < run.channels; channel += kChannels) {
      const auto* biases = reinterpret_cast<const int32_t*>(panel);
      int32x4_t sums[4] = {vld1q_s32(biases), vld1q_s32(biases + 4), vld1q_s32(biases + 8), vld1q_s32(biases + 12)};
      panel += sizeof(sums);
      const auto offset = static_cast<ptrdiff_t>(output * run.step + channel);
      for (const int8_t* const* tap = run.taps; tap != last_tap; ++tap, panel += kChannels) {
        const int8x16_t x = vld1q_s8(*tap + offset);
        const int8x16_t weights = vld1q_s8(panel);
        const int16x8_t low = vmull_s8(vget_low_s8(x), vget_low_s8(weights));
        const int16x8_t high = vmull_s8(vget_high_s8(x), vget_high_s8(weights));
        sums[0] = vaddw_s16(sums[0], vget_low_s16(low));
        sums[1] = vaddw_s16(sums[1], vget_high_s16(low));
        sums[2] = vaddw_s16(sums[2], vget_low_s16(high));
        sums[3] = vaddw_s16(sums[3], vget_high_s16(high));
      }
      const int8x16_t numbers = requantize(sums, reinterpret_cast<const float*>(panel));
      panel += kChannels * sizeof(float);
      int8_t* out = run.out + output * run.out_stride + channel;
      if (run.channels - channel >= kChannels) {
        vst1q_s8(out, numbers);
      } else {
        int8_t all[kChannels];
        vst1q_s8(all, numbers);
        std::memcpy(out, all, static_cast<size_t>(run.channels - channel));
      }
    }
  }
}

}  // namespace preheat
#endif
