// The packing of a float conv's weights, and what the kernels that read them share.
#pragma once

#include "kernels/cpu/gemm/conv_geometry.h"
#include "kernels/cpu/gemm/operands.h"

namespace preheat {

// The attributes of the kernels that stand for a conv of floats, whose weight is packed.
struct PackedConvAttributes {
  FloatTile tile;
  int64_t weight_sizes[kMaxSpatialRank + 2];  // As many are used as x has axes.
  ConvAttributes conv;
};
#define PREHEAT_PACKED_CONV_FIELDS PREHEAT_TILE_FIELDS " weight:[5] " PREHEAT_CONV_FIELDS

// pack_conv(weight[O, taps..., C], bias[O]?) = f32[floats]: the kF32 panels of each group, for one phase after another.
struct PackConvAttributes {
  int64_t nr;
  int64_t groups;
  int64_t transposed;
  int64_t stride[kMaxSpatialRank];  // The strides and dilations matter only if the conv is transposed.
  int64_t dilation[kMaxSpatialRank];

  static PackConvAttributes For(const ConvAttributes& conv, int64_t nr);
  // A conv with just the attributes that packing depends on.
  ConvAttributes Conv() const;
};
#define PREHEAT_PACK_CONV_FIELDS "nr groups transposed:b stride:[3] dilation:[3]"
extern const Kernel kPackConv;

// Checks that a weight can be packed for a conv, and gives its size in a layout of any type.
Status PackedConvBytes(const Call& call, const WeightLayout& layout, const ConvAttributes& conv, const Tensor& weight,
                       int64_t& bytes);

// Calls visit(filters[N, taps..., C], number of the first filter) for each matrix of a packed conv weight, in order.
template <typename Visit>
void ForEachConvMatrix(const ConvAttributes& given, const Tensor& weight, const Visit& visit) {
  const ConvAttributes conv = PackConvAttributes::For(given, 0).Conv();
  const int64_t filters = weight.sizes[0] / conv.groups;
  for (int64_t index = 0; index < Phase::Count(conv, weight.rank - 2); ++index) {
    const LocalTensor taps = Phase(conv, weight, weight.rank - 2, index).TapsOf(weight);
    for (int64_t first = 0; first < weight.sizes[0]; first += filters)
      visit(LocalTensor(taps).Slice(0, first, filters), first);
  }
}

// The shape rule of a kernel with PackedConvAttributes, except for the size of the packed weight.
Status InferFloatConv(const Call& call, const PackedConvAttributes& attributes, GemmType type, Results& results);
// Checks that the call's packed weight has the size that this weight has in a float layout.
Status CheckPackedConv(const Call& call, const WeightLayout& layout, const ConvAttributes& conv, const Tensor& weight);
// The MacCountFunction of a kernel with PackedConvAttributes.
int64_t FloatConvMacs(const Call& call);

}  // namespace preheat
