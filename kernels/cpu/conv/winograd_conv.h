#pragma once

#include "kernels/cpu/conv/pack_conv.h"
#include "kernels/cpu/conv/winograd_weights.h"

namespace preheat {

// A 3x3 conv of one group, with strides and dilations of 1, in 16/36 or 36/144 of the multiplications. Both take
// PackedConvAttributes, and a weight from pack_winograd for their size of tile.
extern const Kernel kWinogradConv2;
extern const Kernel kWinogradConv4;

// Whether a conv has the groups, strides and dilations that Winograd needs. The window must also be 3 by 3.
bool SuitsWinograd(const ConvAttributes& conv);

}  // namespace preheat
