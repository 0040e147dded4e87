#include "kernels/cpu/conv/packed_conv.h"

#include <algorithm>

#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/float_panels.h"

namespace preheat {
namespace {

ConvAttributes PackedFor(const PackConvAttributes& pack) {
  ConvAttributes conv{};
  conv.groups = pack.groups;
  conv.transposed = pack.transposed;
  std::copy_n(pack.stride, kMaxSpatialRank, conv.window.stride);
  std::copy_n(pack.dilation, kMaxSpatialRank, conv.window.dilation);
  return conv;
}

Status PackedSize(const PackConvAttributes& pack, const Tensor& weight, int64_t& floats) {
  // Each tap is in one phase, and each phase has a row of biases.
  const int64_t phases = Phase::Count(PackedFor(pack), weight.rank - 2);
  if (phases > Phase::kMaxPhases) return Failure(Code::kUnsupported, "the strides are too large");
  const int64_t depth = SaturatingAdd(DepthOf(weight), phases - 1);
  floats =
      SaturatingMultiply(PackedFloats(DivideRoundingUp(weight.sizes[0], pack.groups), depth, pack.width), pack.groups);
  return Ok();
}

Status InferPack(const Call& call, Results& results) {
  const auto pack = call.attributes<PackConvAttributes>();
  const Tensor& weight = call.input(0);
  PREHEAT_TRY(CheckSpatialRank(weight));
  PREHEAT_TRY(CheckPackOperands(call, weight.sizes[0], pack.width));
  if (pack.groups < 1 || !call.Agree(weight.sizes[0] % pack.groups, 0)) {
    return Invalid("{} filters cannot form {} groups", weight.sizes[0], pack.groups);
  }
  for (int axis = 0; pack.transposed != 0 && axis < weight.rank - 2; ++axis) {
    if (pack.stride[axis] < 1 || pack.dilation[axis] < 1 || !IsSize(pack.dilation[axis])) {
      return Invalid("no window has a stride of {} and a dilation of {}", pack.stride[axis], pack.dilation[axis]);
    }
  }
  TensorType& type = results.Add(DType::kF32);
  type.rank = 1;
  return PackedSize(pack, weight, type.sizes[0]);
}

Status RunPack(const Call& call) {
  const auto pack = call.attributes<PackConvAttributes>();
  const ConvAttributes conv = PackedFor(pack);
  const Tensor& weight = call.input(0);
  const int64_t filters = weight.sizes[0] / conv.groups;
  auto* panels = call.output().as<float>();
  for (int64_t index = 0; index < Phase::Count(conv, weight.rank - 2); ++index) {
    const LocalTensor taps = Phase(conv, weight, weight.rank - 2, index).TapsOf(weight);
    for (int64_t group = 0; group < conv.groups; ++group) {
      LocalTensor bias(call.input(1));
      if (bias.present()) bias.Slice(0, group * filters, filters);
      PackPanels(call, LocalTensor(taps).Slice(0, group * filters, filters), bias, pack.width, panels);
      panels += PackedFloats(filters, DepthOf(taps), pack.width);
    }
  }
  return Ok();
}

Status InferPacked(const Call& call, Results& results) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  PREHEAT_TRY(InferPackedConv(call, attributes, results));
  return CheckPackedConv(call, attributes, PackConvAttributes::For(attributes.conv, attributes.tile));
}

template <DType kArithmetic>
Status InferInHalves(const Call& call, Results& results) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  PREHEAT_TRY(InferPackedConv(call, attributes, results, kArithmetic));
  const LocalTensor weight = UnpackedWeight(call, attributes);
  PREHEAT_TRY(CheckHalfOperand(call.input(0), weight.size(-1)));
  if (attributes.conv.transposed != 0 || attributes.conv.groups != 1) return Invalid("takes only a plain conv");
  return CheckPacked(call, DType::kF32, PackedFloats(weight.sizes[0], DepthOf(weight) / 2, attributes.tile.columns));
}

Scratch PackedScratch(const Call& call) {
  const LocalTensor weight = UnpackedWeight(call, call.attributes<PackedConvAttributes>());
  return {SaturatingAdd(Patches::ZeroBytes(weight), WidenedBytes(call)),
          SaturatingAdd(Epilogue::ScratchBytes(call), Patches::WorkerBytes(weight))};
}

// The rows [groups, N, three spatial axes] of a volume.
LocalTensor RowsByGroup(const Tensor& volume, int64_t groups) {
  LocalTensor rows(RowsOf(volume));
  return rows.InsertAxis(0, groups, volume.sizes[4] / groups * volume.strides[4]);
}

// Rows that differ only from group to group.
LocalTensor OneForEachGroup(void* data, int64_t groups, int64_t stride) {
  const int64_t sizes[] = {groups, 1, 1, 1, 1};
  const int64_t strides[] = {stride, 0, 0, 0, 0};
  return LocalTensor({data, DType::kF32, kMaxSpatialRank + 2, sizes, strides});
}

template <DType kArithmetic>
Status RunPacked(const Call& call) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  const ConvAttributes& conv = attributes.conv;
  PREHEAT_TRY(CheckPackedAlignment(call.input(1), attributes.tile.columns));
  const LocalTensor weight = UnpackedWeight(call, attributes);
  const Span<const float> zeros = Patches::MakeZeros(weight, call.shared_scratch);
  const int spatial_rank = ActiveSpatialRank(call, weight, conv.window);
  const LocalTensor x = AsVolume(Widened(call, call.shared_scratch + Patches::ZeroBytes(weight)), spatial_rank);
  const int64_t filters = weight.sizes[0] / conv.groups;
  const LocalTensor bias = OneForEachGroup(nullptr, conv.groups, filters);
  const LocalTensor left = RowsByGroup(x, conv.groups);
  const Epilogue epilogue(call, conv.activation);

  const Microkernels& microkernels = *FindMicrokernels(attributes.tile, kArithmetic);
  auto* panels = call.input(1).as<float>();
  for (int64_t index = 0; index < Phase::Count(conv, weight.rank - 2); ++index) {
    const Phase phase(conv, weight, spatial_rank, index);
    const int64_t depth = phase.tap_count() * weight.size(-1);
    const int64_t group_floats = PackedFloats(filters, microkernels.PanelRows(depth), attributes.tile.columns);
    const LocalTensor out = phase.OutputsOf(call.output());
    const Patches patches(x, out, phase, conv.groups, zeros, attributes.tile);
    const bool pointwise = IsPointwise(phase, x, out);
    if (out.ElementCount() != 0) {
      Multiply(call, microkernels,
               {RowsByGroup(out, conv.groups), RowsByGroup(phase.OutputsOf(epilogue.residual()), conv.groups), bias,
                OneForEachGroup(panels, conv.groups, group_floats), pointwise ? left : kAbsent,
                pointwise ? nullptr : &patches, depth, filters},
               epilogue);
    }
    panels += conv.groups * group_floats;
  }
  return Ok();
}

template <DType kArithmetic>
constexpr Kernel ConvKernel(const char* name, Kernel::InferFunction infer) {
  return Kernel(name)
      .Attributes<PackedConvAttributes>(PREHEAT_PACKED_CONV_FIELDS)
      .Inputs(2, 2)
      .Infer(infer)
      .NeedsScratch(PackedScratch)
      .NeedsUnitAxis(LastAxisOfEach)
      .Run(RunPacked<kArithmetic>)
      .CountsMacs(FilterLength)
      .MayOverwriteInput(3);
}

}  // namespace

PackConvAttributes PackConvAttributes::For(const ConvAttributes& conv, const Tile& tile) {
  PackConvAttributes pack{tile.columns, conv.groups, conv.transposed, {}, {}};
  if (conv.transposed != 0) {
    std::copy_n(conv.window.stride, kMaxSpatialRank, pack.stride);
    std::copy_n(conv.window.dilation, kMaxSpatialRank, pack.dilation);
  }
  return pack;
}

Status CheckPackedConv(const Call& call, const PackedConvAttributes& attributes, const PackConvAttributes& pack) {
  int64_t floats = 0;
  PREHEAT_TRY(PackedSize(pack, UnpackedWeight(call, attributes), floats));
  return CheckPacked(call, DType::kF32, floats);
}

constexpr Kernel kPackConv = Kernel("pack_conv")
                                 .Attributes<PackConvAttributes>("width groups transposed:b stride:[3] dilation:[3]")
                                 .Inputs(1, 1)
                                 .Infer(InferPack)
                                 .NeedsUnitAxis(LastAxisOfResult)
                                 .Run(RunPack)
                                 .Packs();

constexpr Kernel kPackedConv = ConvKernel<DType::kF32>("packed_conv", InferPacked);
constexpr Kernel kBf16Conv = ConvKernel<DType::kBF16>("bf16_conv", InferInHalves<DType::kBF16>);
constexpr Kernel kF16Conv = ConvKernel<DType::kF16>("f16_conv", InferInHalves<DType::kF16>);

}  // namespace preheat
