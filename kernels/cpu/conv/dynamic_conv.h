#pragma once

#include "kernels/cpu/gemm/dynamic_gemm.h"
#include "kernels/portable/conv.h"

namespace preheat {

// dynamic_conv(i8 x, packed weight, bias?, residual?, scales) is conv of what these stand for, with one group and not
// transposed. An image has one scale. See product.h.
struct DynamicConvAttributes {
  dynamic::ProductAttributes product;
  int64_t taps[kMaxSpatialRank];
  ConvAttributes conv;
};
extern const Kernel kDynamicConv;

}  // namespace preheat
