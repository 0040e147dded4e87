// The layout that our own sets share. A panel is
//
//   f32 sums[width]    of each column's scaled weights, which a row's zero point multiplies
//   f32 bias[width]
//   for each group:    scales[width], and then its weights, padded with zeros to a multiple of kChunk
//
// Weights are stored unsigned, as their value plus half their range, since x86 multiplies unsigned bytes by signed
// ones. They come in steps, which hold a few adjacent weights of each column in turn. A step of 4-bit weights has 4
// bytes for each column: four weights in the low nibbles, and the next four in the high ones.
#pragma once

#include "kernels/cpu/gemm/dynamic_microkernels.h"

namespace preheat::dynamic {

// Sums of this many products with 4-bit weights fit two 16-bit lanes.
inline constexpr int64_t kChunk = 32;

int64_t PanelBytes(const WeightFormat& format, int64_t width);

// `byte_step` is the number of 8-bit weights that a step has for each column: 2 or 4.
void PackPanel(const WeightFormat& format, const PanelSource& source, int64_t width, int64_t byte_step,
               std::byte* panel);

}  // namespace preheat::dynamic
