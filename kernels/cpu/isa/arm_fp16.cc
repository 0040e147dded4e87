// With Armv8.2's arithmetic in f16.
#if defined(__aarch64__)
#include <arm_neon.h>

#include "kernels/cpu/gemm/half_loops.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/simd/baseline.h"

namespace preheat {
namespace {

struct F16Tile {
  static constexpr int kMr = 8;
  static constexpr int64_t kNr = 16;
  static constexpr int64_t kChunk = 64;  // This many products are added in f16.

  static void Convert(const float* from, int64_t count, uint16_t* to) {
    for (int64_t i = 0; i < count; i += 4) vst1_u16(to + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(from + i))));
  }

  template <int kRows>
  static void Accumulate(const uint16_t* halves, const float* weights, int64_t pairs, float* out) {
    float16x8_t sums[2 * kRows];
    PREHEAT_UNROLL
    for (float16x8_t& sum : sums) sum = vdupq_n_f16(0);
    for (; pairs > 0; --pairs, halves += 2, weights += kNr) {
      float16x8_t right[4];
      PREHEAT_UNROLL
      for (int i = 0; i < 4; ++i) right[i] = vreinterpretq_f16_f32(vld1q_f32(weights + 4 * i));
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        uint32_t pair = 0;
        __builtin_memcpy(&pair, halves + r * kChunk, sizeof(pair));
        const float16x4_t left = vcreate_f16(pair);
        sums[2 * r] = vfmaq_lane_f16(vfmaq_lane_f16(sums[2 * r], right[0], left, 0), right[2], left, 1);
        sums[2 * r + 1] = vfmaq_lane_f16(vfmaq_lane_f16(sums[2 * r + 1], right[1], left, 0), right[3], left, 1);
      }
    }
    PREHEAT_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) {
      float* to = out + i / 2 * kHalfColumns + i % 2 * 8;
      vst1q_f32(to, vld1q_f32(to) + vcvt_f32_f16(vget_low_f16(sums[i])));
      vst1q_f32(to + 4, vld1q_f32(to + 4) + vcvt_high_f32_f16(sums[i]));
    }
  }
};

}  // namespace

constexpr GemmFunctions kNeonF16Gemm = {HalfGemmLoops<Baseline, F16Tile>::Multiply<>};

}  // namespace preheat
#endif
