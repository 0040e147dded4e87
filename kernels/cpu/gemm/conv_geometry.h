// What the conv drivers share: their attributes, and a view of any conv as one or more plain convs in three dimensions.
#pragma once

#include "kernels/common/local_tensor.h"
#include "kernels/cpu/gemm/microkernels.h"
#include "kernels/portable/conv.h"

namespace preheat {

// For kernels of the form name(x, packed weight, bias?, residual?), which are conv with a bias that may have been
// packed instead.
struct PackedConvAttributes {
  Tile tile;
  int64_t weight_sizes[kMaxSpatialRank + 2];  // As many as x has axes.
  ConvAttributes conv;
};

#define PREHEAT_PACKED_CONV_FIELDS PREHEAT_TILE_FIELDS " weight:[5] " PREHEAT_CONV_FIELDS

// The weight before it was packed, without data.
LocalTensor UnpackedWeight(const Call& call, const PackedConvAttributes& attributes);

// Their MacCountFunction.
int64_t FilterLength(const Call& call);

// All of a shape rule but the check of the packed weight.
Status InferPackedConv(const Call& call, const PackedConvAttributes& attributes, Results& results,
                       DType arithmetic = DType::kF32);

// How many spatial axes are left without the trailing ones along which nothing happens, as when an exporter has written
// a 1-D conv in 2-D. The drivers are quickest along the last axis, so it should be a real one.
int ActiveSpatialRank(const Call& call, const Tensor& weight, const Window& window);

// Keeps this many spatial axes, and puts axes of size 1 before them until there are three.
LocalTensor AsVolume(const Tensor& tensor, int spatial_rank);

// How a window moves along one axis: through tap t, output i reads the input at start + i * stride + t * dilation.
struct WindowAxis {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t start = 0;

  int64_t Position(int64_t output, int64_t tap) const { return start + output * stride + tap * dilation; }
};

constexpr bool Within(int64_t position, int64_t size) {
  return static_cast<uint64_t>(position) < static_cast<uint64_t>(size);
}

// A transposed conv is a plain one for each remainder of an output's position by the stride, over just the taps that
// reach such outputs. Any other conv has one phase.
class Phase {
 public:
  static constexpr int64_t kMaxPhases = 4096;
  // Saturates.
  static int64_t Count(const ConvAttributes& conv, int spatial_rank);

  Phase(const ConvAttributes& conv, const Tensor& weight, int spatial_rank, int64_t index);

  const WindowAxis& axis(int axis) const { return axes_[axis]; }
  int64_t tap_count() const { return axes_[0].taps * axes_[1].taps * axes_[2].taps; }

  // The phase's part of the weight, and of a tensor with the result's shape, as volumes.
  LocalTensor TapsOf(const Tensor& weight) const { return Sample(weight, taps_); }
  LocalTensor OutputsOf(const Tensor& tensor) const { return Sample(tensor, outputs_); }

 private:
  struct Progression {
    int64_t first = 0;
    int64_t step = 1;
  };
  LocalTensor Sample(const Tensor& tensor, const Progression (&positions)[kMaxSpatialRank]) const;

  int spatial_rank_;
  WindowAxis axes_[kMaxSpatialRank];
  Progression taps_[kMaxSpatialRank];
  Progression outputs_[kMaxSpatialRank];
};

// Whether each output pixel reads just the input pixel at its own position. Both tensors are volumes.
bool IsPointwise(const Phase& phase, const Tensor& x, const Tensor& out);

}  // namespace preheat
