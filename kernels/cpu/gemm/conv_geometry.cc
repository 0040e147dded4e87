#include "kernels/cpu/gemm/conv_geometry.h"
#include "kernels/common/operands.h"

#include <algorithm>
#include <numeric>

#include "kernels/cpu/gemm/operands.h"

namespace preheat {

LocalTensor UnpackedWeight(const Call& call, const int64_t* sizes) {
  const Tensor& x = call.input(gemm_input::kX);
  const int64_t no_strides[kMaxSpatialRank + 2] = {};
  return LocalTensor({nullptr, x.dtype, x.rank, sizes, no_strides});
}

int64_t MacsPerResult(const Tensor& weight, const ConvAttributes& conv) {
  return ColumnLength(weight) / Phase::Count(conv, weight.rank - 2);
}

int ActiveSpatialRank(const Call& call, const Tensor& weight, const Window& window) {
  const auto is_idle = [&](int axis) {
    return call.input(0).sizes[axis] == 1 && call.output().sizes[axis] == 1 && weight.sizes[axis] == 1 &&
           window.stride[axis - 1] == 1 && window.pad_before[axis - 1] == 0;
  };
  int rank = call.input(0).rank - 2;
  while (rank > 1 && is_idle(rank)) --rank;
  return rank;
}

LocalTensor AsVolume(const Tensor& tensor, int spatial_rank) {
  LocalTensor volume(tensor);
  while (volume.rank > spatial_rank + 2) volume.Select(volume.rank - 2, 0);
  while (volume.rank < kMaxSpatialRank + 2) volume.InsertAxis(1);
  return volume;
}

int64_t Phase::Count(const ConvAttributes& conv, int spatial_rank) {
  int64_t count = 1;
  for (int axis = 0; conv.transposed != 0 && axis < spatial_rank; ++axis) {
    count = SaturatingMultiply(count, conv.window.stride[axis]);
  }
  return count;
}

Phase::Phase(const ConvAttributes& conv, const Tensor& weight, int spatial_rank, int64_t index)
    : spatial_rank_(spatial_rank) {
  for (int given = 0; given < spatial_rank; ++given) {
    const int axis = kMaxSpatialRank - spatial_rank + given;
    const int64_t taps = weight.sizes[1 + given];
    const int64_t stride = conv.window.stride[given];
    const int64_t dilation = conv.window.dilation[given];
    const int64_t padding = conv.window.pad_before[given];
    if (conv.transposed == 0) {
      axes_[axis] = {taps, stride, dilation, -padding};
      continue;
    }
    // Output o takes input (o + padding - t * dilation) / stride through each tap t for which that is whole.
    const int64_t remainder = index % stride;
    index /= stride;
    const int64_t common = std::gcd(stride, dilation);
    const int64_t tap_step = stride / common;
    int64_t tap = 0;
    while (tap < tap_step && tap * dilation % stride != remainder) ++tap;
    if (tap == tap_step || tap > taps) tap = taps;
    const int64_t output = ((remainder - padding) % stride + stride) % stride;
    taps_[axis] = {tap, tap_step};
    outputs_[axis] = {output, stride};
    axes_[axis] = {DivideRoundingUp(taps - tap, tap_step), 1, -dilation / common,
                   tap < taps ? (output + padding - tap * dilation) / stride : 0};
  }
}

LocalTensor Phase::Sample(const Tensor& tensor, const Progression (&positions)[kMaxSpatialRank]) const {
  LocalTensor volume = AsVolume(tensor, spatial_rank_);
  for (int axis = 1; axis <= kMaxSpatialRank; ++axis) {
    const Progression& along = positions[axis - 1];
    const int64_t count = DivideRoundingUp(std::max<int64_t>(volume.sizes[axis] - along.first, 0), along.step);
    volume.Slice(axis, count > 0 ? along.first : 0, count);
    if (count > 1) volume.own_strides[axis] *= along.step;
  }
  return volume;
}

bool IsPointwise(const Phase& phase, const Tensor& x, const Tensor& out) {
  for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
    const WindowAxis& along = phase.axis(axis);
    if (along.taps != 1 || along.stride != 1 || along.start != 0 || x.sizes[axis + 1] != out.sizes[axis + 1]) {
      return false;
    }
  }
  return true;
}

}  // namespace preheat
