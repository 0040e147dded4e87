#pragma once

#include "kernels/cortex_m/simd32.h"
#include "kernels/cortex_m/window_cursor.h"

namespace preheat::cortex {

// The part of one channel's window that lies in the input.
template <typename T>
struct Region {
  template <typename Visit>
  [[gnu::always_inline]] void ForEachTap(const Visit& visit) const {
    const T* row = first;
    for (Index i = rows; i > 0; --i, row += row_step) {
      const T* tap = row;
      for (Index j = columns; j > 0; --j, tap += column_step) visit(tap);
    }
  }

  const T* first;
  Index rows;
  Index row_step;
  Index columns;
  Index column_step;
  Index divisor;  // May be 0, if there are no taps.
};

// These two reduce the regions of four adjacent channels.
inline constexpr Index kPoolLanes = 4;
void SumChannels(const Region<int8_t>& region, int32_t* sums);
Quad MaximumOfChannels(const Region<int8_t>& region);

}  // namespace preheat::cortex
