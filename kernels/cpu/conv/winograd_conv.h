#pragma once

#include "kernels/cpu/conv/winograd_weights.h"
#include "kernels/cpu/gemm/conv_geometry.h"

namespace preheat {

// A 3x3 conv of one group, with strides and dilations of 1, in 16/36 or 36/144 of the multiplications. Both take
// PackedConvAttributes, and a weight from pack_winograd for their size of tile.
extern const Kernel kWinogradConv2;
extern const Kernel kWinogradConv4;

// All but the size of the window.
bool SuitsWinograd(const ConvAttributes& conv);

}  // namespace preheat
