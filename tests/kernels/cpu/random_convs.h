// The shapes and attributes of convs to test.
#pragma once

#include "kernels/cpu/conv/winograd_conv.h"
#include "tests/kernels/cpu/random_gemms.h"

namespace preheat::testing {

struct Conv {
  Shape x;
  Shape weight;
  ConvAttributes attributes{};
};

inline Conv RandomConv(Dice& dice, int64_t groups, int64_t channels, int64_t filters, bool transposed) {
  Conv conv{{dice.Between(1, 2)}, {groups * filters}};
  conv.attributes.groups = groups;
  conv.attributes.transposed = transposed ? 1 : 0;
  Window& window = conv.attributes.window;
  const int64_t rank = dice.Between(1, 3);
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_last = axis + 1 == rank;
    const int64_t taps = dice.OneIn(3) ? 3 : dice.Between(1, is_last ? 7 : 2);
    window.stride[axis] = dice.Between(1, transposed ? 4 : 3);
    window.dilation[axis] = dice.OneIn(3) ? dice.Between(2, 3) : 1;
    window.pad_before[axis] = dice.Between(0, taps);
    window.pad_after[axis] = dice.Between(transposed ? -2 : 0, taps);
    const int64_t padding = window.pad_before[axis] + window.pad_after[axis];
    const int64_t extent = (taps - 1) * window.dilation[axis] + 1;
    const int64_t least = std::max<int64_t>(transposed ? padding - extent + 2 : extent - padding, 1);
    conv.x.push_back(least + dice.Between(0, is_last && !transposed ? 32 : 3));
    conv.weight.push_back(taps);
  }
  if (rank < kMaxSpatialRank && dice.OneIn(4)) {  // An axis along which nothing happens.
    window.stride[rank] = window.dilation[rank] = 1;
    conv.x.push_back(1);
    conv.weight.push_back(1);
  }
  conv.x.push_back(groups * channels);
  conv.weight.push_back(channels);
  return conv;
}

inline Conv SquareConv(const Shape& x, int64_t filters, int64_t taps, int64_t padding, int64_t groups = 1) {
  return {x,
          {filters, taps, taps, x[3] / groups},
          {{{1, 1}, {1, 1}, {padding, padding}, {padding, padding}}, groups, {}, 0}};
}

// A conv with any of the windows and strides that Winograd's larger tiles take.
inline Conv RandomWinogradConv(Dice& dice, int64_t channels) {
  const int64_t stride = dice.Between(1, 2);
  const int64_t taps = stride == 1 ? dice.Between(3, 5) : dice.Between(5, 10);
  const Shape x = {dice.Between(1, 2), taps + dice.Between(0, 14), taps + dice.Between(0, 14), channels};
  Conv conv = SquareConv(x, dice.Between(1, 70), taps, 0);
  for (int axis = 0; axis < 2; ++axis) {
    conv.attributes.window.stride[axis] = stride;
    conv.attributes.window.pad_before[axis] = dice.Between(0, 4);
    conv.attributes.window.pad_after[axis] = dice.Between(0, 4);
  }
  return conv;
}

// A conv of any rank that these pieces suit, which may be strided, dilated, grouped or transposed.
inline Conv RandomConvInPieces(Dice& dice, int64_t channels, int64_t size, WinogradPieces& pieces) {
  const int64_t rank = dice.Between(1, 3);
  const int64_t groups = dice.OneIn(4) ? 2 : 1;
  const bool transposed = dice.OneIn(4);
  pieces = {dice.Between(size / 2 + 1, size + 1), dice.Between(1, std::min((1 << rank) - 1, 6))};
  Conv conv{{dice.Between(1, 2)}, {groups * dice.Between(1, dice.OneIn(4) ? 40 : 6)}, {{}, groups, {}, transposed}};
  Window& window = conv.attributes.window;
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_transformed = (pieces.axes >> axis & 1) != 0;
    const int64_t stride = window.stride[axis] = dice.OneIn(3) ? dice.Between(2, rank == 1 ? 4 : 2) : 1;
    const bool may_be_dilated = !transposed && (stride == 1 || !is_transformed);
    window.dilation[axis] = may_be_dilated && dice.OneIn(3) ? dice.Between(2, 3) : 1;
    const int64_t least = is_transformed ? pieces.taps : 1;
    const int64_t most = rank == 1 ? 4 * least : is_transformed ? 2 * least / stride : 2;
    const int64_t taps = transposed ? dice.Between(least, most) * stride
                                    : dice.Between((least - 1) * stride + 1, is_transformed ? most * stride : 2);
    window.pad_before[axis] = dice.Between(0, transposed ? (taps - 1) / 2 : taps);
    window.pad_after[axis] = dice.Between(transposed ? -2 : 0, transposed ? (taps - 1) / 2 : taps);
    const int64_t extent = (taps - 1) * window.dilation[axis] + 1;
    const int64_t shortest = transposed ? 1 : extent - window.pad_before[axis] - window.pad_after[axis];
    conv.x.push_back(std::max<int64_t>(shortest, 1) + dice.Between(0, rank == 1 ? 250 : 18 / rank));
    conv.weight.push_back(taps);
  }
  conv.x.push_back(groups * channels);
  conv.weight.push_back(channels);
  return conv;
}

inline PackWinogradAttributes WholeWindow(const Conv& conv, int64_t nr, int64_t size) {
  return PackWinogradAttributes::For(conv.attributes, nr, size, {});
}

inline WinogradBlocks RandomBlocks(Dice& dice) {
  return {dice.Between(0, WinogradBlocks::kMaxTiles), dice.OneIn(5) ? 0 : 16 << dice.Between(0, 3)};
}

}  // namespace preheat::testing
