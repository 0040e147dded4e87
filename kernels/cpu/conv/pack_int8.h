// Packs the filters of int8 convs in the layouts that microkernels/int8_microkernels.h describes. The input's zero
// point goes into the biases, so the microkernels read inputs as they are, and padding is that zero point.
#pragma once

#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/int8_microkernels.h"
#include "kernels/portable/quantized_conv.h"

namespace preheat {

// Each is for a kernel name(x, packed filters), which is quantized_conv, and for its pack(weight, bias, multipliers).
template <typename Tile>
struct PackedInt8Attributes {
  Tile tile;
  int64_t weight_sizes[kMaxSpatialRank + 2];  // As many as x has axes.
  QuantizedConvAttributes quantized;

  // The weight before it was packed, without data.
  LocalTensor Weight(int rank) const {
    const int64_t no_strides[kMaxSpatialRank + 2] = {};
    return LocalTensor({nullptr, DType::kI8, rank, weight_sizes, no_strides});
  }
};
using Int8ConvAttributes = PackedInt8Attributes<Int8Tile>;
using Int8DepthwiseAttributes = PackedInt8Attributes<Int8DepthwiseTile>;

#define PREHEAT_INT8_CONV_FIELDS "tile:[5] weight:[5] " PREHEAT_QUANTIZED_CONV_FIELDS
#define PREHEAT_INT8_DEPTHWISE_FIELDS "tile:[3] weight:[5] " PREHEAT_QUANTIZED_CONV_FIELDS

// Gives the panels of each group, for one phase after another.
extern const Kernel kPackInt8Conv;
extern const Kernel kPackInt8Depthwise;

// A column of a panel has at least one weight, which is 0 if the phase has no taps.
int64_t Int8PanelBytes(const Int8Tile& tile, int64_t depth);

// These check that this CPU has the tile and that it suits the weight, and give the size of the packed filters.
Status PackedBytes(const Int8ConvAttributes& attributes, const Tensor& weight, int64_t& bytes);
Status PackedBytes(const Int8DepthwiseAttributes& attributes, const Tensor& weight, int64_t& bytes);

// The shape rule of either consumer.
template <typename Attributes>
Status InferPackedInt8(const Call& call, Results& results) {
  const auto attributes = call.attributes<Attributes>();
  PREHEAT_TRY(CheckSpatialRank(call.input(0)));
  const LocalTensor weight = attributes.Weight(call.input(0).rank);
  if (!TensorType::Of(weight).IsValid()) return Invalid("the weight has a negative or far too large size");
  PREHEAT_TRY(InferQuantizedConv(call, weight, attributes.quantized, results));
  int64_t bytes = 0;
  PREHEAT_TRY(PackedBytes(attributes, weight, bytes));
  const Tensor& packed = call.input(1);
  if (packed.dtype == DType::kU8 && packed.rank == 1 && packed.sizes[0] == bytes) return Ok();
  return Invalid("the packed filters must be a vector of {} bytes", bytes);
}

// And its MacCountFunction.
template <typename Attributes>
int64_t Int8FilterLength(const Call& call) {
  return DepthOf(call.attributes<Attributes>().Weight(call.input(0).rank));
}

// For their runs: some microkernels load weights with instructions that need them aligned.
Status CheckInt8PanelAlignment(const Tensor& packed);

}  // namespace preheat
