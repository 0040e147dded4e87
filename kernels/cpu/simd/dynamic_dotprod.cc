// The portable family with Arm's dot products, for the formats that XNNPACK has no microkernel for.
#if defined(__aarch64__)
#include <arm_neon.h>

#include "kernels/cpu/gemm/grouped_loops.h"
#include "kernels/cpu/simd/dynamic_sets.h"
#include "kernels/cpu/simd/four_lanes.h"

namespace preheat::dynamic {
namespace {

struct DotProduct : FourLanes<DotProduct> {
  // Takes any signed bytes for the levels.
  static Ints AddNibbles(Ints sums, Ints levels, Ints operands) {
    return reinterpret_cast<Ints>(vdotq_s32(reinterpret_cast<int32x4_t>(sums), reinterpret_cast<int8x16_t>(levels),
                                            reinterpret_cast<int8x16_t>(operands)));
  }
  // An unsigned level is its signed twin less -128.
  static Ints AddBytes(Ints sums, Ints levels, Ints operands) {
    const auto sign_bits = reinterpret_cast<Ints>(vdupq_n_s8(INT8_MIN));
    return AddNibbles(sums, levels ^ sign_bits, operands) - AddNibbles(Ints{}, sign_bits, operands);
  }
};

}  // namespace

constexpr IntegerMicrokernels kDotProductSet = IntegerLoops<DotProduct>::Set(Family::kPortable);

}  // namespace preheat::dynamic
#endif
