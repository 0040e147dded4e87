// The weights of a 3x3 conv, transformed for Winograd tiles of `size` x `size` outputs.
//
// They are stored in chunks of kWinogradFilters filters, the last padded with zeros. A chunk is the filters' biases,
// and then for each point of a tile the panels of a [channels, filters] matrix.
//
// The transform cannot hold infinite or huge weights. A chunk that has one is plain: its first nine points are the taps
// themselves, and the first point's panels begin with ones instead of zeros.
#pragma once

#include "kernels/cpu/isa/vector_kernels.h"
#include "runtime/kernel.h"

namespace preheat {

// pack_winograd(weight[O, 3, 3, C], bias[O]?) = f32[floats]
struct PackWinogradAttributes {
  int64_t nr;
  int64_t size;  // 2 or 4.
};
extern const Kernel kPackWinograd;

class WinogradWeights {
 public:
  static constexpr int64_t kChunkFilters = kWinogradFilters;
  using Window = float[3][3][kChunkFilters];

  static Status Check(const Tensor& weight, int64_t size);

  WinogradWeights(const Tensor& weight, int64_t size, int64_t nr);

  int64_t point_count() const { return (size_ + 2) * (size_ + 2); }
  int64_t chunk_count() const { return chunk_count_; }
  int64_t panel_floats() const { return panel_floats_; }
  int64_t point_floats() const { return SaturatingMultiply(panel_floats_, kChunkFilters / nr_); }
  int64_t chunk_floats() const {
    return SaturatingAdd(kChunkFilters, SaturatingMultiply(point_floats(), point_count()));
  }
  int64_t total_floats() const { return SaturatingMultiply(chunk_floats(), chunk_count_); }
  // Where a point's panels begin in a chunk.
  int64_t PointOffset(int64_t point) const { return kChunkFilters + point * point_floats(); }

  static bool IsPlain(const float* chunk) { return chunk[kChunkFilters] != 0; }

  // Writes one channel of a chunk.
  void Transform(const Window& window, int64_t channel, float* chunk) const;
  // Undoes that for `count` channels, up to rounding, and gives the panels of a conv of those channels without a bias.
  void Recover(const float* chunk, int64_t first_channel, int64_t count, float* panels) const;

 private:
  // Copy one number for each filter of a chunk from and to a row of its panels, which are `stride` apart.
  void ReadRow(const float* row, int64_t stride, float* filters) const;
  void WriteRow(const float* filters, int64_t stride, float* row) const;
  void RecoverWindow(const float* chunk, int64_t channel, Window& window) const;

  int64_t size_;
  int64_t nr_;
  int64_t chunk_count_;
  int64_t panel_floats_;
};

}  // namespace preheat
