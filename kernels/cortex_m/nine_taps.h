// Drives XNNPACK's depthwise microkernels, which read nine taps through pointers.
#pragma once

#include <algorithm>
#include <iterator>

#include "kernels/cortex_m/window_cursor.h"

namespace preheat::cortex {

// The scratch holds one pixel of padding values, at which the taps outside the input point.
inline Scratch NineTapScratch(const Call& call) {
  return {call.output().size(-1) * ElementBytes(call.output().dtype), 0};
}

// Calls compute(channels, taps, results) for each pixel of the result.
template <typename T, typename Compute>
void ForEachNineTaps(const Call& call, const ConvShape& shape, T padding, const Compute& compute) {
  const auto channels = static_cast<Index>(shape.filters);
  T* const outside = reinterpret_cast<T*>(call.shared_scratch);
  std::fill_n(outside, channels, padding);
  WindowCursor cursor(call, shape);
  const WindowAxis& rows = cursor.rows;
  const WindowAxis& columns = cursor.columns;
  do {
    const T* taps[kNineTapPanel.kr];
    if (rows.tap_count * columns.tap_count < kNineTapPanel.kr) std::fill(taps, std::end(taps), outside);
    const T* corner = call.input(0).as<T>() + cursor.x_offset();
    for (Index i = 0; i < rows.tap_count; ++i) {
      const T** row = taps + (rows.first_tap + i) * columns.taps;
      for (Index j = 0; j < columns.tap_count; ++j) {
        row[columns.first_tap + j] = corner + i * rows.dilation * rows.x_step + j * columns.dilation * columns.x_step;
      }
    }
    compute(channels, taps, call.output().as<T>() + cursor.result_offset());
  } while (cursor.Next());
}

}  // namespace preheat::cortex
