#pragma once

#include "kernels/cpu/conv/pack_conv.h"
#include "kernels/cpu/conv/winograd_weights.h"

namespace preheat {

// A block of tiles is transformed at once, and multiplied by a block of filters before any is transformed back.
struct WinogradBlocks {
  static constexpr int64_t kMaxTiles = 64;
  static constexpr int64_t kMaxFilters = 128;

  int64_t tiles;    // For both, 0 stands for 32.
  int64_t filters;  // A power of two, and at least 16.
};

struct WinogradAttributes {
  PackedConvAttributes packed;
  WinogradBlocks blocks;
  WinogradPieces pieces = {};

  PackWinogradAttributes Packing(int64_t size) const {
    return PackWinogradAttributes::For(packed.conv, packed.tile.nr, size, pieces);
  }
};

// A conv in a quarter to three quarters of the multiplications. Each takes a weight from pack_winograd with the size
// in its name.
extern const Kernel kWinogradConv2;
extern const Kernel kWinogradConv4;
// These take f16 operands, and compute in f16. Their weights have also been through pack_halves. Unless the conv is
// folded, the channels of a group are a multiple of kWinogradF16Channels.
inline constexpr int64_t kWinogradF16Channels = 8;
extern const Kernel kF16WinogradConv2;
extern const Kernel kF16WinogradConv4;

}  // namespace preheat
