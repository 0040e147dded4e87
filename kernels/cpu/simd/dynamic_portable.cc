#include "kernels/cpu/elementwise/quantize_loops.h"
#include "kernels/cpu/gemm/grouped_loops.h"
#include "kernels/cpu/simd/dynamic_sets.h"
#include "kernels/cpu/simd/four_lanes.h"

#if defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace preheat::dynamic {
namespace {

struct Portable : FourLanes<Portable> {
#if defined(__ARM_NEON)
  static Ints AddNibbles(Ints sums, Ints levels, Ints operands) {
    const auto weights = reinterpret_cast<int8x16_t>(levels);
    const int8x8_t words = vget_low_s8(reinterpret_cast<int8x16_t>(operands));
    const int16x8_t low = vmull_s8(vget_low_s8(weights), words);
    const int16x8_t high = vmull_s8(vget_high_s8(weights), words);
#if defined(__aarch64__)
    const int16x8_t pairs = vpaddq_s16(low, high);
#else
    const int16x8_t pairs = vcombine_s16(vpadd_s16(vget_low_s16(low), vget_high_s16(low)),
                                         vpadd_s16(vget_low_s16(high), vget_high_s16(high)));
#endif
    return reinterpret_cast<Ints>(vpadalq_s16(reinterpret_cast<int32x4_t>(sums), pairs));
  }
  static Bytes Narrow(Ints x) {
    const int16x4_t halves = vmovn_s32(reinterpret_cast<int32x4_t>(x));
    return reinterpret_cast<Bytes>(vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(halves, halves))), 0));
  }
#endif
};

}  // namespace

constexpr IntegerMicrokernels kPortableSet = IntegerLoops<Portable>::Set(Family::kPortable);
constexpr Quantizer kPortableQuantizer = QuantizerLoops<Portable>::Make();

}  // namespace preheat::dynamic
