// The conv for groups that have too few filters to fill a GEMM's vectors. Its vectors lie along the channels instead.
#pragma once

#include "kernels/cpu/conv/pack_conv.h"

namespace preheat {

// dot_conv(x, packed weight, bias?, residual?) is any conv of floats. It takes PackedConvAttributes, whose tile it
// ignores.
extern const Kernel kDotConv;

// pack_dot_conv(weight[O, taps..., C], bias[O]?) = f32[floats]. It takes PackConvAttributes, whose `nr` it ignores, so
// the layout is the same for every CPU.
//
// Each phase has a row for each filter: kDotWidth numbers, of which the first is the bias and the others are zeros, and
// then the channels of each tap. If the groups are interleaved, then as many as fill kDotWidth channels share their
// rows. Each tap then has kDotWidth channels, and each bias lies at its group's first one.
extern const Kernel kPackDotConv;

// Whether groups of so many channels are interleaved.
constexpr bool InterleavesGroups(int64_t groups, int64_t channels) {
  return groups > 1 && (channels == 2 || channels == 4 || channels == 8);
}

}  // namespace preheat
