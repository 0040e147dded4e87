#pragma once

#include "kernels/common/window.h"
#include "kernels/portable/unary.h"
#include "runtime/kernel.h"

namespace preheat {

struct ConvAttributes {
  Window window;
  int64_t groups;
  UnaryAttributes activation;
  // In a transposed conv, input position i adds to output position i * stride + tap * dilation - pad_before, so padding
  // crops the output. PyTorch's output padding is subtracted from pad_after, which may become negative.
  int64_t transposed;
};

#define PREHEAT_CONV_FIELDS PREHEAT_WINDOW_FIELDS " groups " PREHEAT_UNARY_FIELDS("activation") " transposed:b"

// conv(x[N, spatial..., C], weight[O, taps..., C / groups], bias[O]?, residual?) = activation(x * weight + bias +
// residual), with one to three spatial axes and all of one dtype. The residual broadcasts to the result.
extern const Kernel kConv;

Status InferConv(const Call& call, Results& results);

// SourceOffset returns the offset in x of the pixel that a result pixel reads through a tap, or kOutside for padding.
inline constexpr int64_t kOutside = -1;
int64_t SourceOffset(const Tensor& x, const Window& window, bool transposed, const Pixel& pixel, const Pixel& tap);

}  // namespace preheat
