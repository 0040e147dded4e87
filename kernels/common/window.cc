#include "kernels/common/window.h"

#include <algorithm>

namespace preheat {
namespace {

bool IsPadding(int64_t padding, WindowFit fit) {
  return padding <= kMaxBytes && padding >= (fit == WindowFit::kTransposed ? -kMaxBytes : 0);
}

}  // namespace

Status CheckSpatialRank(const Tensor& x) {
  if (x.rank >= 3 && x.rank <= kMaxSpatialRank + 2) return Ok();
  return Invalid("the input must have rank 3 to 5, not {}", x.rank);
}

Status InferWindowAxis(const Call& call, const Window& window, int axis, int64_t input_size, int64_t taps,
                       WindowFit fit, int64_t& result_size) {
  const int64_t stride = window.stride[axis];
  const int64_t dilation = window.dilation[axis];
  const int64_t before = window.pad_before[axis];
  const int64_t after = window.pad_after[axis];
  if (taps < 1 || stride < 1 || dilation < 1) {
    return Invalid("a window's size, stride and dilation must be positive, not {}, {} and {}", taps, stride, dilation);
  }
  if (!IsPadding(before, fit) || !IsPadding(after, fit)) {
    return Invalid("a window cannot have a padding of {} and {}", before, after);
  }
  const int64_t extent = SaturatingAdd(SaturatingMultiply(taps - 1, dilation), 1);
  const int64_t travel =
      fit == WindowFit::kTransposed ? SaturatingMultiply(std::max<int64_t>(input_size - 1, 0), stride) : 0;
  if (!IsSize(extent) || !IsSize(travel) || !IsSize(stride) || !IsSize(dilation)) {
    return Invalid("the window is far too large along spatial axis {}", axis);
  }

  if (fit == WindowFit::kTransposed) {
    result_size = input_size == 0 ? 0 : travel + extent - before - after;
  } else {
    const int64_t room = input_size + before + after - extent + (fit == WindowFit::kCeil ? stride - 1 : 0);
    result_size = room < 0 ? 0 : room / stride + 1;
    if (fit == WindowFit::kCeil && (result_size - 1) * stride >= input_size + before) --result_size;
  }
  const int64_t min_size = fit == WindowFit::kTransposed ? 0 : 1;
  if (result_size < min_size && !call.sizes_are_bounds) {
    return Invalid("spatial axis {}, of size {} and padded by {}, is too small for a window of {}", axis, input_size,
                   before + after, extent);
  }
  result_size = std::max(result_size, min_size);
  return Ok();
}

TapRange TapsWithin(int64_t start, int64_t dilation, int64_t taps, int64_t size) {
  const auto taps_before = [&](int64_t limit) {
    return std::min(DivideRoundingUp(std::max<int64_t>(limit - start, 0), dilation), taps);
  };
  return {taps_before(0), taps_before(size)};
}

LocalTensor WithThreeSpatialAxes(const Tensor& tensor) {
  LocalTensor raised(tensor);
  while (raised.rank < kMaxSpatialRank + 2) raised.InsertAxis(raised.rank - 1);
  return raised;
}

Window WithThreeSpatialAxes(Window window, int spatial_rank) {
  for (int axis = spatial_rank; axis < kMaxSpatialRank; ++axis) {
    window.stride[axis] = window.dilation[axis] = 1;
    window.pad_before[axis] = window.pad_after[axis] = 0;
  }
  return window;
}

Pixel Pixel::Numbered(int64_t number, const Tensor& tensor) {
  Pixel pixel{};
  for (int axis = kMaxSpatialRank - 1; axis >= 0; --axis) {
    pixel.at[axis] = number % tensor.sizes[axis + 1];
    number /= tensor.sizes[axis + 1];
  }
  pixel.batch = number;
  return pixel;
}

int64_t Pixel::CountIn(const Tensor& tensor) {
  return tensor.sizes[0] * tensor.sizes[1] * tensor.sizes[2] * tensor.sizes[3];
}

}  // namespace preheat
