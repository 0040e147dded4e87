// The int8 GEMM for the DSP extension, whose SMLAD multiplies two pairs of 16-bit numbers.
//
// Widening a word of four weights to two pairs would take two instructions. Here a 16-bit number holds a weight of each
// of two filters, as 256 * high + low, and is multiplied as it is. One instruction then extracts the low bytes, whose
// products are summed too. The difference of the two sums is 256 times that of the high filter, which must therefore
// stay within 24 bits. The low byte is unsigned, with an offset that is taken off once for each pixel.
//
// A panel has four filters. After its weights come two biases, two multipliers, two biases and two multipliers.
#pragma once

#include "kernels/cortex_m/row_tiles.h"
#include "kernels/cortex_m/simd32.h"

namespace preheat::cortex {

inline constexpr int kLowByteOffset = 128;

// No sum of a filter leaves 24 bits if the magnitudes of its weights add up to less than this.
inline constexpr int64_t kMaxPairedMagnitude = 1 << 16;

// Returns the place of a weight in its panel. The order of K is that in which EvenBytes and OddBytes widen a patch.
constexpr Index PairedWeightOffset(Index filter, Index k) {
  return k / 4 * 16 + k % 2 * 8 + filter / 2 * 4 + k / 2 % 2 * 2 + filter % 2;
}

// Multiplies any number of pixels, and saturates to all of int8. With `long_sums` it takes one pixel at a time, and the
// weights may have any magnitudes. Otherwise it takes two. `widened` has room for that many patches of int16.
void MultiplyPaired(const RowTile<int8_t>& tile, int32_t zero_point, bool long_sums, Pair* widened);

}  // namespace preheat::cortex
