// The int8 loops for the DSP extension. Those that take a Saturator give the whole range of int8.
#pragma once

#include "kernels/common/requantize.h"
#include "kernels/cortex_m/row_tiles.h"
#include "kernels/cortex_m/simd32.h"
#include "kernels/cortex_m/taps.h"

namespace preheat::cortex {

// For a lone pixel, as in a fully connected layer, and kSimd32Panel. This is XNNPACK's microkernel.
void MultiplyOnePixel(const RowTile<int8_t>& tile, const Requantization& to);

// For a tile of two pixels and kSimd32Panel. It widens the patches once, into a Pair for each unit of the padded
// depth.
void MultiplyTwoPixels(const RowTile<int8_t>& tile, Saturator saturate, Pair* widened);

void ComputeDepthwise(const DepthwisePixel<int8_t>& pixel, int32_t input_zero_point, Saturator saturate);

}  // namespace preheat::cortex
