#pragma once

#include "kernels/cpu/conv/winograd_shape.h"
#include "kernels/cpu/gemm/epilogue.h"

namespace preheat {

// Cuts the outputs of one phase of a conv into Winograd's tiles, and finds the inputs of each. The outputs of a tile
// are as far apart as the taps, so that dilation makes no difference within it.
class WinogradTiles {
 public:
  struct Tile {
    Pixel corner;    // Its first output.
    int64_t height;  // These count outputs, and are less than usual at the edges of the image.
    int64_t width;
  };
  // The offsets of WinogradInput.
  using Reads = uintptr_t[WinogradShape::kMaxReads];

  // `x` and `out` are volumes whose axes the shape has ordered. If it is folded, `x` has been through the
  // space-to-depth transform. `zeros` stands for each pixel of padding.
  WinogradTiles(const WinogradShape& shape, const Phase& phase, const Tensor& x, const Tensor& out, const void* zeros);

  int64_t count() const { return line_count_ * axes_[2].tile_count; }
  // The pieces that are transformed apart, and the channels of each.
  int64_t pieces() const { return pieces_; }
  int64_t channels() const { return channels_; }
  // How far apart a tile's outputs are in a volume with the axes of `out`.
  int64_t StrideIn(const Tensor& volume, int axis) const { return axes_[axis].tiles.step * volume.strides[1 + axis]; }

  // Calls visit(tile) for the tiles [begin, end).
  template <typename Visit>
  void ForEach(int64_t begin, int64_t end, const Visit& visit) const {
    const int64_t width = axes_[2].tiles.length;
    while (begin < end) {
      Tile tile = StripFrom(begin);
      for (int64_t left = tile.width; left > 0 && begin < end; left -= width, ++begin) {
        tile.width = std::min(left, width);
        visit(tile);
        tile.corner.at[2] += width * axes_[2].tiles.step;
      }
    }
  }
  // Joins the tiles from `next` on that lie side by side, up to `end`, and moves `next` past them.
  Tile Joined(const Tile* tiles, int64_t& next, int64_t end) const {
    Tile joined = tiles[next++];
    const auto follows = [&](const Pixel& corner) {
      const Pixel& first = joined.corner;
      return corner.at[2] == first.at[2] + joined.width * axes_[2].tiles.step && corner.at[1] == first.at[1] &&
             corner.at[0] == first.at[0] && corner.batch == first.batch;
    };
    while (next < end && follows(tiles[next].corner)) joined.width += tiles[next++].width;
    return joined;
  }
  // One line of a tile, in the result and in the residual. Both have the axes of `out`.
  Epilogue::Rows LineIn(const Tensor& out, const Tensor& residual, const Tile& tile, int64_t line) const {
    return {tile.width, out.at(tile.corner.OffsetIn(out) + line * StrideIn(out, 1)), StrideIn(out, 2),
            residual.at(tile.corner.OffsetIn(residual) + line * StrideIn(residual, 1)), StrideIn(residual, 2)};
  }

  // Gives the offsets of a tile's inputs in one group, and the address that they count from. Most tiles share one list,
  // and that of any other is written to `room`.
  const uintptr_t* Find(const Tile& tile, int64_t group, uintptr_t& origin, Reads& room) const;

 private:
  struct Axis {
    WindowAxis window;
    Runs pieces;
    Runs tiles;
    int64_t points;
    int64_t piece_count;
    int64_t tile_count;
    int64_t size;        // That of the input.
    int64_t reach;       // From the first input of a tile to its last.
    uintptr_t distance;  // The bytes from one pixel to the next.
  };
  // One piece of one tile, along an axis.
  struct Line {
    uintptr_t offsets[WinogradShape::kMaxSide];
    bool is_inside[WinogradShape::kMaxSide];
    int64_t probes[2];  // Each output depends on one of these points. They are -1 if there are no two such points.
  };

  // A tile, joined with those that follow it in its strip.
  Tile StripFrom(int64_t number) const;
  // Without a tile, these describe any whole one that meets no padding.
  Line LineOf(const Tile* tile, int axis, int64_t piece) const;
  void List(const Tile* tile, uintptr_t padding, uintptr_t* reads) const;

  Axis axes_[kMaxSpatialRank];
  int64_t line_count_;
  int64_t pieces_;
  int64_t channels_;
  uintptr_t data_;
  uintptr_t image_distance_;
  uintptr_t group_distance_;
  uintptr_t zeros_;
  bool shares_reads_ = true;
  Reads shared_reads_;
};

}  // namespace preheat
