// Runs a conv as a GEMM, a few rows (output pixels) at a time, so that its scratch holds only their im2col patches.
#pragma once

#include <algorithm>

#include "kernels/cortex_m/im2col_loops.h"

namespace preheat::cortex {

// The operands of one microkernel call: `count` evenly spaced patches of `k` elements, and one group's weights.
template <typename T>
struct RowTile {
  Index count;
  const T* patches;
  Index patch_step;
  T* results;
  Index result_step;
  const std::byte* panels;
  Index k;
  Index filters;
};

// Returns the number of pixels in the call's result, but at most `max_pixels`.
inline Index PixelsUpTo(const Call& call, Index max_pixels) {
  Index pixels = 1;
  for (int axis = 0; axis < call.output().rank - 1; ++axis) {
    pixels =
        std::min(pixels * static_cast<Index>(std::min<int64_t>(call.output().sizes[axis], max_pixels)), max_pixels);
  }
  return pixels;
}

// Returns how many elements ForEachRowTile needs at `scratch`.
inline int64_t PatchElements(const ConvShape& shape, Index max_rows) {
  return shape.IsPointwise() ? 0 : int64_t{max_rows} * shape.k();
}

// Calls multiply(tile) for tiles of up to `max_rows` pixels, until they have covered the result.
template <typename T, typename Multiply>
void ForEachRowTile(const Call& call, const ConvShape& shape, const PanelShape& panel, Index max_rows, T padding,
                    T* scratch, const Multiply& multiply) {
  const Tensor& x = call.input(0);
  const bool gathers = !shape.IsPointwise();
  RowTile<T> tile{0, nullptr, 0, nullptr, 0, call.input(1).as<std::byte>(), shape.k(), shape.group_filters()};
  const Index group_bytes = StepsToCover(tile.filters, panel.nr) * PanelBytes(panel, x.dtype, tile.k);
  WindowCursor cursor(call, shape);
  for (Index group = 0; group < static_cast<Index>(shape.groups); ++group, tile.panels += group_bytes) {
    Channels<T> channels{x.as<T>(), static_cast<Index>(shape.channels), StepOf(x, x.rank - 1)};
    channels.first += group * channels.count * channels.step;
    T* results = call.output().as<T>() + group * tile.filters;
    for (bool more = true; more; multiply(tile)) {
      for (tile.count = 0; more && tile.count < max_rows; ++tile.count, more = cursor.Next()) {
        const T* patch = gathers ? scratch + tile.count * tile.k : channels.first + cursor.x_offset();
        T* result = results + cursor.result_offset();
        if (tile.count == 0) {
          tile.patches = patch;
          tile.results = result;
        }
        if (tile.count <= 1) {
          tile.patch_step = patch - tile.patches;
          tile.result_step = result - tile.results;
        } else if (patch - tile.patches != tile.count * tile.patch_step ||
                   result - tile.results != tile.count * tile.result_step) {
          break;
        }
        if (gathers) Im2ColRow(cursor, channels, padding, scratch + tile.count * tile.k);
      }
    }
  }
}

}  // namespace preheat::cortex
