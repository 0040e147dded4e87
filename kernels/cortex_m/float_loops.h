#pragma once

#include "kernels/cortex_m/row_tiles.h"
#include "kernels/cortex_m/taps.h"

namespace preheat::cortex {

// Sums of more products than this are compensated, which takes longer. Shorter ones are added in sequence.
inline constexpr Index kMaxPlainSumTerms = 4096;

// Does what XNNPACK's f32 GEMM microkernels do, but with compensated sums.
void MultiplyWithLongSums(const RowTile<float>& tile);

void ComputeDepthwise(const DepthwisePixel<float>& pixel);
void ComputeDepthwiseWithLongSums(const DepthwisePixel<float>& pixel);

}  // namespace preheat::cortex
