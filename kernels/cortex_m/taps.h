// A depthwise conv reads only the taps that lie in the input, through a list that neighbouring pixels share.
#pragma once

#include "kernels/cortex_m/window_cursor.h"

namespace preheat::cortex {

// One tap's offsets in elements: `x` from the first tap that lies in the input, and `weight` from a panel's first
// weight. They are 32 bits wide on every CPU, so that a host plans the same scratch as the core needs.
struct Tap {
  int32_t x;
  int32_t weight;
};

template <typename T>
struct DepthwisePixel {
  const T* x;
  const Tap* taps;
  const Tap* taps_end;
  const int32_t* panels;
  Index k;
  Index channels;
  T* results;
};

inline Scratch TapListScratch(const Call& call) { return {call.attributes<ConvShape>().k() * int64_t{sizeof(Tap)}, 0}; }

// Calls compute(pixel) for each pixel of the result. Fails if the input spans more elements than a Tap can count.
template <typename T, typename Compute>
Status ForEachDepthwisePixel(const Call& call, const ConvShape& shape, const Compute& compute) {
  if (IsTooLargeForTaps(call.input(0))) return Declined("the input is too large for 32 bits");
  Tap* const taps = reinterpret_cast<Tap*>(call.shared_scratch);
  DepthwisePixel<T> pixel{
      nullptr, taps, taps, call.input(1).as<int32_t>(), shape.k(), static_cast<Index>(shape.filters), nullptr};
  WindowCursor cursor(call, shape);
  const WindowAxis& rows = cursor.rows;
  const WindowAxis& columns = cursor.columns;
  Index first_listed = -1;
  Index count_listed = 0;
  do {
    if (columns.position == 0 || columns.first_tap != first_listed || columns.tap_count != count_listed) {
      first_listed = columns.first_tap;
      count_listed = columns.tap_count;
      Tap* tap = taps;
      for (Index i = 0; i < rows.tap_count; ++i) {
        for (Index j = 0; j < count_listed; ++j) {
          const Index number = (rows.first_tap + i) * columns.taps + first_listed + j;
          *tap++ = {static_cast<int32_t>(i * rows.dilation * rows.x_step + j * columns.dilation * columns.x_step),
                    static_cast<int32_t>(number * Index{kWidePanel.nr})};
        }
      }
      pixel.taps_end = tap;
    }
    pixel.x = call.input(0).as<T>() + cursor.x_offset();
    pixel.results = call.output().as<T>() + cursor.result_offset();
    compute(pixel);
  } while (cursor.Next());
  return Ok();
}

}  // namespace preheat::cortex
