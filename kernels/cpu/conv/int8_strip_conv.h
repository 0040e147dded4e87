#pragma once

#include "kernels/cpu/conv/pack_int8.h"

namespace preheat {

// int8_strip_conv(x, first, depthwise, last?) is int8_conv, int8_depthwise and perhaps a 1x1 int8_conv on images, with
// the packed filters of each. It runs those kernels on a few lines at a time, so the tensors between them stay in a
// cache and never exist whole.
struct Int8StripAttributes {
  Int8ConvAttributes first;

  Int8DepthwiseTile depthwise_tile;
  int64_t depthwise_taps[2];
  Window depthwise_window;
  int64_t depthwise_input_zero_point;
  Requantization depthwise_result;

  Int8Tile last_tile;
  int64_t last_filters;
  Requantization last_result;

  int64_t strip_lines;  // How many lines of the result are computed at a time.

  Int8DepthwiseAttributes depthwise() const;
  // A 1x1 conv has no padding, so its input's zero point matters only to its packed filters. This gives 0 for it.
  Int8ConvAttributes last() const;
};
extern const Kernel kInt8StripConv;

}  // namespace preheat
