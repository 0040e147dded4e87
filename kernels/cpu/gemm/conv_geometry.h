// What the conv kernels share: a view of any conv as one or more plain convs in three dimensions.
#pragma once

#include "kernels/common/local_tensor.h"
#include "kernels/portable/conv.h"

namespace preheat {

// A conv's weight before it was packed: it has these sizes, the dtype and rank of the call's input, and no data.
LocalTensor UnpackedWeight(const Call& call, const int64_t* sizes);

// The mean number of multiply-adds for one element of a conv's result.
int64_t MacsPerResult(const Tensor& weight, const ConvAttributes& conv);

// How many spatial axes are left without the trailing ones along which nothing happens, as when an exporter has written
// a 1-D conv in 2-D. The kernels are quickest along the last axis, so it should be a real one.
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
  // The number of phases, which saturates.
  static int64_t Count(const ConvAttributes& conv, int spatial_rank);

  Phase(const ConvAttributes& conv, const Tensor& weight, int spatial_rank, int64_t index);

  const WindowAxis& axis(int axis) const { return axes_[axis]; }
  int64_t tap_count() const { return axes_[0].taps * axes_[1].taps * axes_[2].taps; }

  // Calls visit(number, offset) for each line of the volume `x` under the window of an output pixel, in the order of
  // the taps. The offset is that of the line's first pixel, or kOutside if the line is padding.
  template <typename Visit>
  void ForEachLine(const Tensor& x, const Pixel& pixel, const Visit& visit) const {
    for (int64_t i = 0, number = 0; i < axes_[0].taps; ++i) {
      const int64_t z = axes_[0].Position(pixel.at[0], i);
      for (int64_t j = 0; j < axes_[1].taps; ++j, ++number) {
        const int64_t y = axes_[1].Position(pixel.at[1], j);
        visit(number,
              Within(z, x.sizes[1]) && Within(y, x.sizes[2]) ? Pixel{pixel.batch, {z, y, 0}}.OffsetIn(x) : kOutside);
      }
    }
  }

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
