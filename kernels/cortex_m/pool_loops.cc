#include "kernels/cortex_m/pool_loops.h"

#if PREHEAT_HELIUM
#include <arm_mve.h>
#endif

namespace preheat::cortex {

void SumChannels(const Region<int8_t>& region, int32_t* sums) {
#if PREHEAT_HELIUM
  int32x4_t totals = vdupq_n_s32(0);
  region.ForEachTap([&](const int8_t* tap) { totals = vaddq_s32(totals, vldrbq_s32(tap)); });
  vstrwq_s32(sums, totals);
#else
  int32_t totals[kPoolLanes] = {};
  region.ForEachTap([&](const int8_t* tap) {
#pragma GCC unroll 4
    for (Index lane = 0; lane < kPoolLanes; ++lane) totals[lane] += tap[lane];
  });
#pragma GCC unroll 4
  for (Index lane = 0; lane < kPoolLanes; ++lane) sums[lane] = totals[lane];
#endif
}

Quad MaximumOfChannels(const Region<int8_t>& region) {
  Quad largest = QuadOf(INT8_MIN);
  region.ForEachTap([&](const int8_t* tap) { largest = MaximumOfEach(largest, LoadUnaligned<Quad>(tap)); });
  return largest;
}

}  // namespace preheat::cortex
