// Runs a conv as a GEMM, a few rows (output pixels) at a time, so that its scratch holds only their im2col patches.
#pragma once

#include <algorithm>

#include "kernels/cortex_m/im2col_loops.h"

namespace preheat::cortex {

// The operands of one microkernel call: `count` evenly spaced patches of `k` elements, and one group's weights.
template <typename T>
struct RowTile {
  [[gnu::always_inline]] void Skip(Index pixels) {
    count -= pixels;
    patches += pixels * patch_step;
    results += pixels * result_step;
  }

  Index count;
  const T* patches;
  Index patch_step;
  T* results;
  Index result_step;
  const std::byte* panels;
  Index k;
  Index filters;
  // A patch that is read in place may consist of several equal pieces, each a whole number of words.
  Index pieces = 1;
  Index piece_step = 0;
};

// Returns the number of pixels in the call's result, but at most `max_pixels`.
inline Index PixelsUpTo(const Call& call, Index max_pixels) {
  Index pixels = 1;
  for (int axis = 0; axis < call.output().rank - 1; ++axis) {
    pixels = std::min(pixels * std::min(SizeOf(call.output(), axis), max_pixels), max_pixels);
  }
  return pixels;
}

// Returns how many elements ForEachRowTile needs at `scratch`.
inline int64_t PatchElements(const ConvShape& shape, Index max_rows) {
  return shape.IsPointwise() ? 0 : int64_t{max_rows} * shape.k();
}

// Collects patches in the scratch, and calls multiply(tile) when it is full, or when a result would be out of step.
template <typename T, typename Multiply>
void Gather(const Im2Col<T>& im2col, RowTile<T> run, Index max_rows, T* scratch, RowTile<T>& tile,
            const Multiply& multiply) {
  while (run.count > 0) {
    if (tile.count == 0) tile.results = run.results;
    if (tile.count <= 1) tile.result_step = tile.count == 0 ? run.result_step : run.results - tile.results;
    Index taken = 0;
    if (run.results - tile.results == tile.count * tile.result_step) {
      taken = tile.result_step == run.result_step ? std::min(run.count, max_rows - tile.count) : 1;
      im2col.Copy(run.patches, run.patch_step, taken, scratch + tile.count * tile.k);
      tile.count += taken;
      run.Skip(taken);
    }
    if (taken == 0 || tile.count == max_rows) {
      multiply(tile);
      tile.count = 0;
    }
  }
}

// Shorter runs are gathered, which keeps their pixels in pairs with those at the borders.
inline constexpr Index kMinRunInPlace = 4;

// Calls multiply(tile) for tiles that cover the result. Those in the scratch have at most `max_rows` pixels. Any number
// are read in place if the conv is pointwise, or with kTakesPieces, if their windows lie inside the input.
template <bool kTakesPieces = false, typename T, typename Multiply>
void ForEachRowTile(const Call& call, const ConvShape& shape, const PanelShape& panel, Index max_rows, T padding,
                    T* scratch, const Multiply& multiply) {
  const Tensor& x = call.input(0);
  const auto channels = static_cast<Index>(shape.channels);
  const bool gathers = !shape.IsPointwise();
  RowTile<T> tile{
      1, x.as<T>(), 0, call.output().as<T>(), 0, call.input(1).as<std::byte>(), shape.k(), shape.group_filters()};
  if (!gathers && static_cast<Index>(shape.groups) == 1 && PixelsUpTo(call, 2) == 1) return multiply(tile);

  const Index channel_step = StepOf(x, x.rank - 1);
  WindowCursor cursor(call, shape);
  tile.patches = scratch;
  tile.patch_step = tile.k;
  for (Index group = 0; group < static_cast<Index>(shape.groups); ++group) {
    if (group > 0) tile.panels += StepsToCover(tile.filters, panel.nr) * PanelBytes(panel, x.dtype, tile.k);
    tile.count = 0;
    Index length = 0;
    do {
      length = cursor.columns.RunLength();
      RowTile<T> run{length,
                     x.as<T>() + group * channels * channel_step + cursor.x_offset(),
                     cursor.columns.run_step(),
                     call.output().as<T>() + group * tile.filters + cursor.result_offset(),
                     cursor.columns.result_step,
                     tile.panels,
                     tile.k,
                     tile.filters};
      if (!gathers) {
        multiply(run);
        continue;
      }
      const Im2Col<T> im2col(cursor, channels, channel_step, padding);
      if (kTakesPieces && length >= kMinRunInPlace && im2col.HasRowsOfWords()) {
        run.count = length / 2 * 2;  // An odd pixel waits for a partner in the scratch.
        run.pieces = cursor.rows.taps;
        run.piece_step = cursor.rows.tap_step();
        multiply(run);
        run.count = length;
        run.Skip(length / 2 * 2);
      }
      Gather(im2col, run, max_rows, scratch, tile, multiply);
    } while (cursor.Next(length));
    if (tile.count > 0) multiply(tile);
  }
}

// Calls multiply(part) for parts of a tile that have at most `max_rows` pixels.
template <typename T, typename Multiply>
void ForEachPart(RowTile<T> tile, Index max_rows, const Multiply& multiply) {
  for (Index left = tile.count; left > 0; tile.Skip(tile.count)) {
    tile.count = std::min(max_rows, left);
    left -= tile.count;
    multiply(tile);
  }
}

}  // namespace preheat::cortex
