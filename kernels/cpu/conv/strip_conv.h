#pragma once

#include "kernels/cpu/conv/pack_conv.h"

namespace preheat {

// strip_conv(x, first, depthwise, last?, residual?) is a fused inverted bottleneck on images: a plain conv that
// expands the channels, a depthwise conv, and perhaps a 1x1 conv that projects them back. Each has its weights and bias
// from pack_conv. Only a few lines of the tensors between them ever exist.
struct StripConvAttributes {
  PackedConvAttributes first;
  PackedConvAttributes depthwise;
  int64_t last_filters;
  UnaryAttributes last_activation;
};
extern const Kernel kStripConv;
// This takes f16 operands, and computes in f16. Its weights are from pack_halves.
extern const Kernel kF16StripConv;

}  // namespace preheat
