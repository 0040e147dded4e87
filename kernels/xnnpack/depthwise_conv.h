#pragma once

#include "kernels/xnnpack/packed_conv.h"

namespace preheat {

// A conv that is not transposed and has one input channel in each group. Takes PackedConvAttributes, and a weight from
// pack_conv with kDepthwisePacking.
extern const Kernel kDepthwiseConv;

inline constexpr PackConvAttributes kDepthwisePacking = {kMaxLanes, 1, 0, {}, {}};

}  // namespace preheat
