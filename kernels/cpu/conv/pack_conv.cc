#include "kernels/cpu/conv/pack_conv.h"

#include <algorithm>

#include "kernels/cpu/gemm/float_panels.h"

namespace preheat {
namespace {

Status InferPack(const Call& call, Results& results) {
  const auto pack = call.attributes<PackConvAttributes>();
  const Tensor& weight = call.input(0);
  PREHEAT_TRY(CheckSpatialRank(weight));
  PREHEAT_TRY(CheckPackOperands(call, weight.sizes[0], pack.nr));
  int64_t bytes = 0;
  PREHEAT_TRY(PackedConvBytes(call, {GemmType::kF32, TileSide(pack.nr)}, pack.Conv(), weight, bytes));
  const int64_t floats[] = {DivideRoundingUp(bytes, sizeof(float))};
  results.Add(DType::kF32, floats);
  return Ok();
}

Status RunPack(const Call& call) {
  const auto pack = call.attributes<PackConvAttributes>();
  auto* panels = call.output().as<float>();
  ForEachConvMatrix(pack.Conv(), call.input(0), [&](const Tensor& filters, int64_t first) {
    LocalTensor bias(call.input(1));
    if (bias.present()) bias.Slice(0, first, filters.sizes[0]);
    PackPanels(call, filters, bias, pack.nr, panels);
    panels += PackedFloats(filters.sizes[0], ColumnLength(filters), pack.nr);
  });
  return Ok();
}

}  // namespace

PackConvAttributes PackConvAttributes::For(const ConvAttributes& conv, int64_t nr) {
  PackConvAttributes pack{nr, conv.groups, conv.transposed, {}, {}};
  if (conv.transposed != 0) {
    std::copy_n(conv.window.stride, kMaxSpatialRank, pack.stride);
    std::copy_n(conv.window.dilation, kMaxSpatialRank, pack.dilation);
  }
  return pack;
}

ConvAttributes PackConvAttributes::Conv() const {
  ConvAttributes conv{{}, groups, {}, transposed};
  std::copy_n(stride, kMaxSpatialRank, conv.window.stride);
  std::copy_n(dilation, kMaxSpatialRank, conv.window.dilation);
  return conv;
}

Status PackedConvBytes(const Call& call, const WeightLayout& layout, const ConvAttributes& given, const Tensor& weight,
                       int64_t& bytes) {
  const ConvAttributes conv = PackConvAttributes::For(given, 0).Conv();
  if (conv.groups < 1 || !call.Agree(weight.sizes[0] % conv.groups, 0)) {
    return Invalid("{} filters cannot form {} groups", weight.sizes[0], conv.groups);
  }
  for (int axis = 0; conv.transposed != 0 && axis < weight.rank - 2; ++axis) {
    const int64_t dilation = conv.window.dilation[axis];
    if (conv.window.stride[axis] < 1 || dilation < 1 || !IsSize(dilation)) {
      return Invalid("no window has a stride of {} and a dilation of {}", conv.window.stride[axis], dilation);
    }
  }
  const int64_t phases = Phase::Count(conv, weight.rank - 2);
  if (phases > Phase::kMaxPhases) return Failure(Code::kUnsupported, "the strides are too large");
  bytes = 0;
  for (int64_t index = 0; index < phases; ++index) {
    const int64_t k = SaturatingMultiply(Phase(conv, weight, weight.rank - 2, index).tap_count(), weight.size(-1));
    const int64_t group_bytes = PackedBytes(layout, {DivideRoundingUp(weight.sizes[0], conv.groups), k});
    bytes = SaturatingAdd(bytes, SaturatingMultiply(group_bytes, conv.groups));
  }
  return Ok();
}

Status InferFloatConv(const Call& call, const PackedConvAttributes& attributes, GemmType type, Results& results) {
  PREHEAT_TRY(CheckSpatialRank(call.input(gemm_input::kX)));
  const LocalTensor weight = UnpackedWeight(call, attributes.weight_sizes);
  PREHEAT_TRY(CheckFloatGemm(call, attributes.tile.key(type), weight.size(-1), weight.sizes[0]));
  if (!TensorType::Of(weight).IsValid()) return Invalid("the weight has a negative or far too large size");
  if (const int rank = call.input(gemm_input::kWeight).rank; rank != 1)
    return Invalid("a packed weight has rank 1, not {}", rank);
  return InferUnpacked(call, InferConv, weight, Words<ConvAttributes>(attributes.conv), results);
}

Status CheckPackedConv(const Call& call, const WeightLayout& layout, const ConvAttributes& conv, const Tensor& weight) {
  int64_t bytes = 0;
  PREHEAT_TRY(PackedConvBytes(call, layout, conv, weight, bytes));
  return CheckPackedSize(call, PanelDType(layout.type), DivideRoundingUp(bytes, ElementBytes(PanelDType(layout.type))));
}

int64_t FloatConvMacs(const Call& call) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  return MacsPerResult(UnpackedWeight(call, attributes.weight_sizes), attributes.conv);
}

constexpr Kernel kPackConv = PackKernel("pack_conv")
                                 .Attributes<PackConvAttributes>(PREHEAT_PACK_CONV_FIELDS)
                                 .Inputs(1, 1)
                                 .Infer(InferPack)
                                 .Run(RunPack);

}  // namespace preheat
