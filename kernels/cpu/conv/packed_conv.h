#pragma once

#include "kernels/cpu/gemm/conv_geometry.h"

namespace preheat {

// pack_conv(weight[O, taps..., C], bias[O]?) = f32[floats]: the panels of each group, for one phase after another.
struct PackConvAttributes {
  int64_t width;
  int64_t groups;
  int64_t transposed;
  int64_t stride[kMaxSpatialRank];  // These matter only if transposed.
  int64_t dilation[kMaxSpatialRank];

  static PackConvAttributes For(const ConvAttributes& conv, const Tile& tile);
};
extern const Kernel kPackConv;

// The rest of a shape rule after InferPackedConv: the weight has the size that this pack gives.
Status CheckPackedConv(const Call& call, const PackedConvAttributes& attributes, const PackConvAttributes& pack);

// Any conv, as matrix products. Takes PackedConvAttributes.
extern const Kernel kPackedConv;
// The same for a plain f32 conv, with products in a half type. The panels are from pack_halves.
extern const Kernel kBf16Conv;
extern const Kernel kF16Conv;

}  // namespace preheat
