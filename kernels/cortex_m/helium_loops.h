// Int8 microkernels for Helium, for which XNNPACK has none. Other CPUs get plain C++ versions with the same results.
#pragma once

#include "kernels/common/requantize.h"
#include "kernels/cortex_m/row_tiles.h"
#include "kernels/cortex_m/taps.h"

namespace preheat::cortex {

// The GEMM microkernel for weights that are packed as kHeliumPanel. It takes any number of pixels.
void MultiplyWithHelium(const RowTile<int8_t>& tile, const Requantization& to);

void ComputeDepthwiseWithHelium(const DepthwisePixel<int8_t>& pixel, int32_t input_zero_point,
                                const Requantization& to);

}  // namespace preheat::cortex
