#include "kernels/cpu/conv/winograd_tiles.h"

namespace preheat {

// Addresses are unsigned integers here, since a tile may begin far outside the image.
WinogradTiles::WinogradTiles(const WinogradShape& shape, const Phase& phase, const Tensor& x, const Tensor& out,
                             const void* zeros)
    : pieces_(shape.is_folded ? 1 : shape.piece_count),
      channels_(shape.terms() / pieces_),
      data_(reinterpret_cast<uintptr_t>(x.data)),
      zeros_(reinterpret_cast<uintptr_t>(zeros)) {
  const auto bytes = [&](int64_t elements) { return static_cast<uintptr_t>(elements) * ElementBytes(x.dtype); };
  image_distance_ = bytes(x.strides[0]);
  group_distance_ = bytes(channels_);
  for (int i = 0; i < kMaxSpatialRank; ++i) {
    const WinogradShape::Axis& given = shape.axes[i];
    Axis& axis = axes_[i];
    axis.window = phase.axis(given.source);
    axis.pieces = given.pieces;
    if (shape.is_folded) {  // An output depends on all four pixels of only those taps that every piece has.
      axis.pieces = {axis.window.taps / axis.window.stride, 1, given.taps()};
      axis.window = {};
    } else if (axis.window.dilation < 0) {  // The packer has reversed the taps of a transposed conv.
      axis.window.start = axis.window.Position(0, axis.window.taps - 1);
      axis.window.dilation = 1;
    }
    axis.points = given.points;
    axis.tiles = {out.sizes[1 + i], axis.points > 1 ? axis.window.dilation : 1, given.outputs()};
    axis.piece_count = axis.pieces.count();
    axis.tile_count = axis.tiles.count();
    axis.size = x.sizes[1 + i];
    const int64_t last_piece = axis.pieces.First(axis.piece_count - 1);
    axis.reach = (last_piece + (axis.points - 1) * axis.pieces.step) * axis.window.dilation;
    axis.distance = bytes(x.strides[1 + i]);
    // A piece without probes has padding in their place, whose offset differs from tile to tile.
    shares_reads_ &= given.outputs() <= 2 * axis.pieces.LengthFrom(last_piece);
  }
  line_count_ = out.sizes[0] * axes_[0].tile_count * axes_[1].tile_count;
  if (shares_reads_) List(nullptr, 0, shared_reads_);
}

// A line is cut into sections, and each of those into as many interleaved strips as the dilation. The tiles of a strip
// can be finished together, and the inputs of a section stay in the cache.
WinogradTiles::Tile WinogradTiles::StripFrom(int64_t number) const {
  constexpr int64_t kStripTiles = 16;
  const auto [size, step, width] = axes_[2].tiles;
  const int64_t in_line = number % axes_[2].tile_count;
  const int64_t start = in_line / (kStripTiles * step) * kStripTiles * step * width;
  const int64_t section = std::min(kStripTiles * step * width, size - start);
  // In the last section, the first strips may have one more output than the others.
  const int64_t long_strips = section % step;
  const int64_t long_tiles = long_strips * DivideRoundingUp(section / step + 1, width);
  int64_t tile = in_line % (kStripTiles * step);
  const bool is_long = tile < long_tiles;
  const int64_t length = section / step + (is_long ? 1 : 0);
  if (!is_long) tile -= long_tiles;
  const int64_t strip = (is_long ? 0 : long_strips) + tile / DivideRoundingUp(length, width);
  const int64_t skipped = tile % DivideRoundingUp(length, width) * width;

  const int64_t line = number / axes_[2].tile_count;
  const int64_t plane = line / axes_[1].tile_count;
  const int64_t y = axes_[1].tiles.First(line % axes_[1].tile_count);
  return {{plane / axes_[0].tile_count, {plane % axes_[0].tile_count, y, start + strip + skipped * step}},
          axes_[1].tiles.LengthFrom(y),
          length - skipped};
}

const uintptr_t* WinogradTiles::Find(const Tile& tile, int64_t group, uintptr_t& origin, Reads& room) const {
  origin = data_ + tile.corner.batch * image_distance_ + group * group_distance_;
  bool is_usual = shares_reads_ && tile.height == axes_[1].tiles.length && tile.width == axes_[2].tiles.length;
  for (int i = 0; i < kMaxSpatialRank; ++i) {
    const Axis& axis = axes_[i];
    const int64_t first = axis.window.Position(tile.corner.at[i], 0);
    origin += static_cast<uintptr_t>(first) * axis.distance;
    is_usual &= first >= 0 && first + axis.reach < axis.size;
  }
  if (is_usual) return shared_reads_;
  List(&tile, zeros_ - origin, room);
  return room;
}

WinogradTiles::Line WinogradTiles::LineOf(const Tile* tile, int index, int64_t piece) const {
  const Axis& axis = axes_[index];
  const int64_t first_tap = axis.pieces.First(piece);
  const int64_t start = tile != nullptr ? axis.window.Position(tile->corner.at[index], 0) : 0;
  Line line{};
  int64_t leading_padding = 0;
  for (int64_t point = 0; point < axis.points; ++point) {
    const int64_t shift = (first_tap + point * axis.pieces.step) * axis.window.dilation;
    line.offsets[point] = static_cast<uintptr_t>(shift) * axis.distance;
    line.is_inside[point] = tile == nullptr || Within(start + shift, axis.size);
    leading_padding += start + shift < 0 ? 1 : 0;
  }
  // Output i depends on the points [i, i + taps). A probe in the padding could make a tile look uneven.
  const int64_t taps = axis.pieces.LengthFrom(first_tap);
  const int64_t outputs = tile == nullptr || index == 0 ? axis.tiles.length : index == 1 ? tile->height : tile->width;
  if (outputs <= taps) {
    line.probes[0] = line.probes[1] = std::clamp(leading_padding, outputs - 1, taps - 1);
  } else {
    line.probes[0] = outputs <= 2 * taps ? taps - 1 : -1;
    line.probes[1] = outputs <= 2 * taps ? outputs - 1 : -1;
  }
  return line;
}

void WinogradTiles::List(const Tile* tile, uintptr_t padding, uintptr_t* reads) const {
  const int64_t height = axes_[1].points;
  const int64_t width = axes_[2].points;
  for (int64_t k = 0; k < axes_[2].piece_count; ++k) {
    const Line across = LineOf(tile, 2, k);
    for (int64_t j = 0; j < axes_[1].piece_count; ++j) {
      const Line down = LineOf(tile, 1, j);
      for (int64_t i = 0; i < axes_[0].piece_count; ++i) {
        const Axis& outer = axes_[0];
        const bool is_inside = tile == nullptr || Within(outer.window.Position(tile->corner.at[0], i), outer.size);
        const uintptr_t plane = static_cast<uintptr_t>(i * outer.window.dilation) * outer.distance;
        const int probes = height > 1 ? 4 : 2;
        uintptr_t* const pixels =
            reads + ((i * axes_[1].piece_count + j) * axes_[2].piece_count + k) * (height * width + probes);
        uintptr_t* next = pixels;
        for (int64_t y = 0; y < height; ++y) {
          const bool is_real = is_inside && down.is_inside[y];
          for (int64_t x = 0; x < width; ++x)
            *next++ = is_real && across.is_inside[x] ? plane + down.offsets[y] + across.offsets[x] : padding;
        }
        for (int probe = 0; probe < probes; ++probe) {
          const int64_t y = down.probes[probe / 2];
          const int64_t x = across.probes[probe % 2];
          *next++ = y >= 0 && x >= 0 ? pixels[y * width + x] : padding;
        }
      }
    }
  }
}

}  // namespace preheat
