#pragma once

#include "kernels/common/local_tensor.h"
#include "runtime/kernel.h"

namespace preheat {

inline constexpr int kMaxSpatialRank = 3;

// How a conv's or pool's window slides over a tensor [N, spatial axes..., C]. Items past the spatial rank are zero.
struct Window {
  int64_t stride[kMaxSpatialRank];
  int64_t dilation[kMaxSpatialRank];
  int64_t pad_before[kMaxSpatialRank];
  int64_t pad_after[kMaxSpatialRank];
};

// The window of a 1x1 conv of images, without strides or padding.
inline constexpr Window kPointwiseWindow{/*stride=*/{1, 1}, /*dilation=*/{1, 1}, {}, {}};

#define PREHEAT_WINDOW_FIELDS "stride:[3] dilation:[3] pad_before:[3] pad_after:[3]"

enum class WindowFit {
  kFloor,      // Every window lies within the padded input.
  kCeil,       // The last window may overhang the padded input, if it starts before the trailing padding.
  kTransposed  // The window moves over the result, and padding may be negative.
};

// Checks that `x` has one to three spatial axes.
Status CheckSpatialRank(const Tensor& x);

// Checks one spatial axis of a window with `taps` taps (kernel positions), and gives the result's size along it. After
// this check, no formula of the form position * stride + tap * dilation - padding can overflow.
Status InferWindowAxis(const Call& call, const Window& window, int axis, int64_t input_size, int64_t taps,
                       WindowFit fit, int64_t& result_size);

// TapsWithin returns the taps [begin, end) for which start + tap * dilation lies in [0, size). Always begin <= end.
struct TapRange {
  int64_t begin;
  int64_t end;
};
TapRange TapsWithin(int64_t start, int64_t dilation, int64_t taps, int64_t size);

// These append spatial axes of size 1, so that one loop nest serves every spatial rank.
LocalTensor WithThreeSpatialAxes(const Tensor& tensor);
Window WithThreeSpatialAxes(Window window, int spatial_rank);

// A position in a tensor [N, three spatial axes, C], without the channel.
struct Pixel {
  // Returns the pixel that has this index in row-major order.
  static Pixel Numbered(int64_t number, const Tensor& tensor);
  static int64_t CountIn(const Tensor& tensor);

  int64_t OffsetIn(const Tensor& tensor) const {
    return batch * tensor.strides[0] + at[0] * tensor.strides[1] + at[1] * tensor.strides[2] +
           at[2] * tensor.strides[3];
  }

  int64_t batch;
  int64_t at[kMaxSpatialRank];
};

}  // namespace preheat
