#pragma once

#include "kernels/cpu/gemm/conv_geometry.h"

namespace preheat {

// strip_conv(x, first, depthwise, last?, residual?) is a plain conv, a depthwise one and perhaps a 1x1 one in a row, on
// f32 images. Each has its weights and bias from pack_conv. Only a few lines of the tensors between them ever exist.
struct InvertedBottleneckAttributes {
  PackedConvAttributes first;
  PackedConvAttributes depthwise;
  int64_t last_filters;
  UnaryAttributes last_activation;
};
extern const Kernel kInvertedBottleneck;

}  // namespace preheat
