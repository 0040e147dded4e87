// Int8 microkernels for the DSP extension with f32 multipliers. They clamp only to the whole range of int8.
#pragma once

#include "kernels/cortex_m/row_tiles.h"
#include "kernels/cortex_m/simd32.h"
#include "kernels/cortex_m/taps.h"

namespace preheat::cortex {

// The GEMM of one row, as in a fully connected layer, by kSimd32Panel weights.
void MultiplyOnePixel(const RowTile<int8_t>& tile, Saturator saturate);

// The GEMM of two rows by kSimd32Panel weights. It first widens both patches to int16, in `widened`, which has one Pair
// for each unit of the padded K.
void MultiplyTwoPixels(const RowTile<int8_t>& tile, Saturator saturate, Pair* widened);

void ComputeDepthwise(const DepthwisePixel<int8_t>& pixel, int32_t input_zero_point, Saturator saturate);

}  // namespace preheat::cortex
