// How Winograd's method sees a conv.
//
// The transforms run along one or two spatial axes, and take a window of two to five taps along each. Any other window
// is cut into such pieces, which are then treated as further channels. That covers large windows, the taps along the
// other axes, and strides, where a piece takes every second tap, say. Each group, and each phase of a transposed conv,
// is a conv of its own.
#pragma once

#include <algorithm>

#include "kernels/cpu/gemm/conv_geometry.h"
#include "runtime/arithmetic.h"

namespace preheat {

// If both are 0, the conv has one group, strides of 1 or 2 and a square window. That is one piece, after a
// space-to-depth transform if there are strides. This suits few channels, since the transform gives four times as many.
struct WinogradPieces {
  int64_t taps = 0;
  int64_t axes = 0;  // A bit for each spatial axis that is transformed.

  bool is_whole() const { return taps == 0 && axes == 0; }
};

// All that the transformed weights depend on.
struct PackWinogradAttributes {
  int64_t nr;
  int64_t size;  // 2 or 4. A tile has this many outputs along an axis for a window of 3, and always size + 2 points.
  int64_t is_folded;  // The input goes through the space-to-depth transform.
  WinogradPieces pieces = {};
  int64_t groups = 0;  // The rest is unused if the window is whole.
  int64_t transposed = 0;
  int64_t stride[kMaxSpatialRank] = {};

  static PackWinogradAttributes For(const ConvAttributes& conv, int64_t nr, int64_t size, WinogradPieces pieces);
};

// Cuts the positions [0, size) into interleaved runs. Each has up to `length` positions, which are `step` apart.
struct Runs {
  int64_t size = 1;
  int64_t step = 1;
  int64_t length = 1;

  int64_t count() const { return size / (step * length) * step + std::min(step, size % (step * length)); }
  int64_t First(int64_t run) const { return step == 1 ? run * length : run / step * step * length + run % step; }
  int64_t LengthFrom(int64_t first) const {
    return first + (length - 1) * step < size ? length : DivideRoundingUp(size - first, step);
  }
};

struct WinogradShape {
  static constexpr int64_t kMaxSide = 6;
  static constexpr int64_t kMaxTaps = 5;
  // The most pixels and probes that a tile may have in all its pieces. See WinogradInput.
  static constexpr int64_t kMaxReads = 640;

  // Checks that a weight can be packed in this way, and also that this suits a conv.
  static Status Check(const Tensor& weight, const PackWinogradAttributes& packing);
  static Status Check(const Tensor& weight, const PackWinogradAttributes& packing, const ConvAttributes& conv);
  WinogradShape(const Tensor& weight, const PackWinogradAttributes& packing);

  // An axis that is not transformed has one point, and a piece for each tap.
  struct Axis {
    int source = 0;  // Which spatial axis of a volume this is.
    int64_t points = 1;
    Runs pieces;

    int64_t taps() const { return pieces.length; }
    int64_t outputs() const { return points + 1 - taps(); }
  };
  const Axis& down() const { return axes[1]; }
  const Axis& across() const { return axes[2]; }
  int rank() const { return down().points > 1 ? 2 : 1; }
  int64_t points() const { return down().points * across().points; }
  int64_t reads_of_piece() const { return points() + 2 * int64_t{rank()}; }
  // The length of the sum at each point.
  int64_t terms() const { return SaturatingMultiply(piece_count, channels); }

  // The position in the window of a piece's first tap.
  Pixel FirstTap(int64_t piece) const;
  // The most tiles that one phase of a conv has, given its result.
  int64_t TileCount(const Tensor& out, const ConvAttributes& given) const;
  // Puts the spatial axes of a volume in the order of `axes`.
  LocalTensor Ordered(const Tensor& volume) const;

  ConvAttributes conv = {};    // It has only the groups, and what decides the phases.
  Axis axes[kMaxSpatialRank];  // Those that are transformed come last.
  bool is_folded;
  int64_t phases;
  int64_t piece_count = 1;
  int64_t channels;  // These two are for one group.
  int64_t filters;
};

}  // namespace preheat
