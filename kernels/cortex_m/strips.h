// A conv as a matrix product, a few pixels at a time, so that its scratch is only those pixels' patches.
#pragma once

#include <algorithm>

#include "kernels/cortex_m/patch_loops.h"

namespace preheat::cortex {

// Evenly spaced patches, which one group's panels turn into evenly spaced results.
template <typename T>
struct Strip {
  Index count;
  const T* patches;
  Index patch_step;
  T* results;
  Index result_step;
  const std::byte* panels;
  Index depth;
  Index filters;
};

// The most pixels that a strip of this call can have.
inline Index PixelsUpTo(const Call& call, Index most) {
  Index pixels = 1;
  for (int axis = 0; axis < call.output().rank - 1; ++axis) {
    pixels = std::min(pixels * static_cast<Index>(std::min<int64_t>(call.output().sizes[axis], most)), most);
  }
  return pixels;
}

// The elements that ForEachStrip needs at `scratch`.
inline int64_t PatchElements(const ConvShape& shape, Index most_pixels) {
  return shape.IsPointwise() ? 0 : int64_t{most_pixels} * shape.depth();
}

// Calls multiply(strip) for strips of up to `most_pixels` that cover the result.
template <typename T, typename Multiply>
void ForEachStrip(const Call& call, const ConvShape& shape, const PanelShape& panel, Index most_pixels, T padding,
                  T* scratch, const Multiply& multiply) {
  const Tensor& x = call.input(0);
  const bool gathers = !shape.IsPointwise();
  Strip<T> strip{0, nullptr, 0, nullptr, 0, call.input(1).as<std::byte>(), shape.depth(), shape.group_filters()};
  const Index group_bytes = StepsToCover(strip.filters, panel.lanes) * PanelBytes(panel, x.dtype, strip.depth);
  Sweep sweep(call, shape);
  for (Index group = 0; group < static_cast<Index>(shape.groups); ++group, strip.panels += group_bytes) {
    Channels<T> channels{x.as<T>(), static_cast<Index>(shape.channels), StepOf(x, x.rank - 1)};
    channels.first += group * channels.count * channels.step;
    T* results = call.output().as<T>() + group * strip.filters;
    for (bool more = true; more; multiply(strip)) {
      for (strip.count = 0; more && strip.count < most_pixels; ++strip.count, more = sweep.Next()) {
        const T* patch = gathers ? scratch + strip.count * strip.depth : channels.first + sweep.x_offset();
        T* result = results + sweep.result_offset();
        if (strip.count == 0) {
          strip.patches = patch;
          strip.results = result;
        }
        if (strip.count <= 1) {
          strip.patch_step = patch - strip.patches;
          strip.result_step = result - strip.results;
        } else if (patch - strip.patches != strip.count * strip.patch_step ||
                   result - strip.results != strip.count * strip.result_step) {
          break;
        }
        if (gathers) GatherPatch(sweep, channels, padding, scratch + strip.count * strip.depth);
      }
    }
  }
}

}  // namespace preheat::cortex
