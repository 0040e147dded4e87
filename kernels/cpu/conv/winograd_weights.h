// The weights of a conv, transformed for Winograd's method.
//
// Each group of each phase is stored in chunks of kChunkFilters filters, the last padded with zeros. A chunk is the
// filters' biases, and then for each point of a tile the panels of a [terms, filters] matrix. The terms are the
// channels of one piece after another.
//
// The transform cannot hold infinite or huge weights. A chunk that has one is plain: its first points are the taps
// themselves, and the first point's panels begin with ones instead of zeros.
#pragma once

#include "kernels/common/half.h"
#include "kernels/cpu/conv/winograd_shape.h"
#include "runtime/kernel.h"

namespace preheat {

// pack_winograd(weight[O, taps..., C], bias[O]?) = f32[floats]. It takes PackWinogradAttributes.
extern const Kernel kPackWinograd;

class WinogradWeights {
 public:
  static constexpr int64_t kChunkFilters = 32;
  using Window = float[WinogradShape::kMaxTaps][WinogradShape::kMaxTaps][kChunkFilters];

  // The shape must outlive this object.
  WinogradWeights(const WinogradShape& shape, int64_t nr);

  int64_t chunks_of_group() const { return DivideRoundingUp(shape_.filters, kChunkFilters); }
  int64_t chunk_count() const {
    return SaturatingMultiply(chunks_of_group(), SaturatingMultiply(shape_.conv.groups, shape_.phases));
  }
  // The sizes count elements.
  int64_t panel_size() const { return panel_size_; }
  int64_t point_size() const { return SaturatingMultiply(panel_size_, kChunkFilters / nr_); }
  int64_t chunk_size() const { return SaturatingAdd(kChunkFilters, SaturatingMultiply(point_size(), shape_.points())); }
  int64_t total_size() const { return SaturatingMultiply(chunk_size(), chunk_count()); }
  // Where a point's panels begin in a chunk.
  int64_t PointOffset(int64_t point) const { return kChunkFilters + point * point_size(); }

  static bool IsPlain(const float* chunk) { return chunk[kChunkFilters] != 0; }
  static bool IsPlain(const Float16* chunk) { return chunk[kChunkFilters].bits != 0; }

  // Writes one term of a chunk.
  void Transform(const Window& window, int64_t term, float* chunk) const;
  // Undoes that for `count` terms, up to rounding, and gives the panels of a conv without a bias. That conv has those
  // terms for its channels, and the first `height` x `width` taps.
  template <typename T>
  void Recover(const T* chunk, int64_t first_term, int64_t count, int64_t height, int64_t width, T* panels) const;

 private:
  // Copy one number for each filter of a chunk from and to a row of its panels, which are `stride` apart.
  template <typename T>
  void ReadRow(const T* row, int64_t stride, float* filters) const;
  template <typename T>
  void WriteRow(const float* filters, int64_t stride, T* row) const;
  template <typename T>
  void RecoverWindow(const T* chunk, int64_t term, Window& window) const;

  const WinogradShape& shape_;
  int64_t nr_;
  int64_t panel_size_;
};

}  // namespace preheat
