#include "kernels/cpu/conv/packed_conv.h"

#include <algorithm>

#include "kernels/cpu/conv/int8_direct_conv.h"
#include "kernels/cpu/conv/int8_window_conv.h"
#include "kernels/cpu/conv/int8_winograd_conv.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/selected_types.h"

namespace preheat {
namespace {

// Without integer microkernels, the paths that only those take are left out.
constexpr bool kHasIntegers = kHasAny<MicrokernelType::kInt8, MicrokernelType::kDynamic>;

// A conv of any type, as the driver needs it.
struct ConvGemm {
  GemmKey key;
  LocalTensor weight;  // It has the sizes from before packing, and no data.
  ConvAttributes conv;
  WeightFormat format = {};  // Only the fields for the dynamic types need be set.
  int64_t input_zero_point = 0;
  Requantization requantization = {};

  int64_t filters() const { return DivideRoundingUp(weight.sizes[0], conv.groups); }
  int64_t zero_bytes() const { return ComputesInF32(weight.dtype) ? Im2col::ZeroBytes(weight) : 0; }
};

// The rows [groups, N, three spatial axes] of a volume.
LocalTensor RowsByGroup(const Tensor& volume, int64_t groups) {
  LocalTensor rows(RowsOf(volume));
  return rows.InsertAxis(0, groups, volume.sizes[4] / groups * volume.strides[4]);
}

// Rows that differ only from group to group.
LocalTensor OneForEachGroup(void* data, int64_t groups, int64_t stride) {
  const int64_t sizes[] = {groups, 1, 1, 1, 1};
  const int64_t strides[] = {stride, 0, 0, 0, 0};
  return LocalTensor({data, DType::kU8, kMaxSpatialRank + 2, sizes, strides});
}

// A key that no build has a microkernel for needs no scratch, since it never runs.
template <ConvGemm (*kDescribe)(const Call&)>
Scratch ConvScratch(const Call& call) {
  ConvGemm problem = kDescribe(call);
  const GemmMicrokernel* microkernel = DescribeGemm(problem.key);
  if (microkernel == nullptr) return {};
  problem.format.k = ColumnLength(problem.weight);
  const int64_t rows = SaturatingMultiply(RowsOf(call.output()).ElementCount(), problem.conv.groups);
  return {SaturatingAdd(problem.zero_bytes(), GemmInputBytes(call, problem.key.layout.type)),
          std::max({GemmWorkerBytes(call, *microkernel, problem.format, rows, problem.weight),
                    kHasIntegers ? Int8WinogradWorkerBytes(call, problem.key.layout, problem.weight, problem.conv) : 0,
                    ColumnLength(problem.weight) > problem.weight.size(-1) ? WindowConvWorkerBytes(call, *microkernel)
                                                                           : 0})};
}

// Tells whether each pixel is simply multiplied by one matrix. Small layers gain much by skipping the geometry then.
bool IsMatMul(const ConvGemm& problem) {
  const Window& window = problem.conv.window;
  for (int axis = 1; axis < problem.weight.rank - 1; ++axis) {
    const bool moves =
        window.stride[axis - 1] != 1 || window.pad_before[axis - 1] != 0 || window.pad_after[axis - 1] != 0;
    if (moves || problem.weight.sizes[axis] != 1) return false;
  }
  return problem.conv.groups == 1 && problem.weight.size(-1) > 0;
}

Status RunPhases(const Call& call, const ConvGemm& problem) {
  const auto& [key, weight, conv, format, input_zero_point, requantization] = problem;
  Gemm gemm{nullptr, format};
  PREHEAT_TRY(FindHostGemm(key, call.input(gemm_input::kWeight), gemm.microkernel));
  const LocalTensor input = GemmInput(call, key.layout.type, call.shared_scratch + problem.zero_bytes());
  const Epilogue epilogue(call, conv.activation);
  gemm.format.n = problem.filters();
  gemm.input_zero_point = input_zero_point;
  gemm.epilogue = key.layout.type != GemmType::kInt8 ? &epilogue : nullptr;
  gemm.requantization = requantization;
  gemm.row_scales = call.input(gemm_input::kRowScales);
  if (IsMatMul(problem)) {
    gemm.format.k = weight.size(-1);
    gemm.out = RowsOf(call.output());
    gemm.residual = RowsOf(epilogue.residual());
    gemm.panels = RowsOf(call.input(gemm_input::kWeight));
    gemm.lhs = RowsOf(input);
    RunGemm(call, gemm);
    return Ok();
  }
  if (kHasIntegers && PrefersInt8Winograd(call, key.layout, weight, conv)) {
    RunInt8Winograd(call, gemm, weight, conv, epilogue.residual());
    return Ok();
  }

  std::fill_n(call.shared_scratch, problem.zero_bytes(), std::byte{0});
  const int spatial_rank = ActiveSpatialRank(call, weight, conv.window);
  const LocalTensor x = AsVolume(input, spatial_rank);
  const LocalTensor pixels = RowsByGroup(x, conv.groups);
  const LocalTensor bias = OneForEachGroup(nullptr, conv.groups, problem.filters());
  gemm.bias = bias;
  auto* packed = call.input(gemm_input::kWeight).as<std::byte>();
  for (int64_t index = 0; index < Phase::Count(conv, weight.rank - 2); ++index) {
    const Phase phase(conv, weight, spatial_rank, index);
    gemm.format.k = phase.tap_count() * weight.size(-1);
    const int64_t group_bytes = PackedBytes(key.layout, gemm.format);
    const LocalTensor out = phase.OutputsOf(call.output());
    const LocalTensor out_rows = RowsByGroup(out, conv.groups);
    const LocalTensor residual = phase.OutputsOf(epilogue.residual());
    if (kHasIntegers && conv.transposed == 0 && RunWindowConv(call, gemm, phase, conv.groups, x, out, residual)) break;
    const LocalTensor residual_rows = RowsByGroup(residual, conv.groups);
    const LocalTensor panels = OneForEachGroup(packed, conv.groups, group_bytes);
    const Im2col im2col(x, out, phase, conv.groups, call.shared_scratch);
    const bool is_pointwise = IsPointwise(phase, x, out) && gemm.format.k > 0;
    gemm.out = out_rows;
    gemm.residual = residual_rows;
    gemm.panels = panels;
    gemm.lhs = is_pointwise ? pixels : kAbsent;
    gemm.im2col = is_pointwise ? nullptr : &im2col;
    RunGemm(call, gemm);
    packed += conv.groups * group_bytes;
  }
  return Ok();
}

// Completes a kernel whose attributes kDescribe reads.
template <ConvGemm (*kDescribe)(const Call&)>
constexpr Kernel RunningAsGemm(const Kernel& kernel) {
  return kernel.NeedsScratch(ConvScratch<kDescribe>)
      .Run([](const Call& call) { return RunPhases(call, kDescribe(call)); })
      .CountsMacs([](const Call& call) {
        const ConvGemm problem = kDescribe(call);
        return MacsPerResult(problem.weight, problem.conv);
      });
}

template <GemmType kType>
ConvGemm DescribeFloats(const Call& call) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  return {attributes.tile.key(GemmTypeOf(call, kType)), UnpackedWeight(call, attributes.weight_sizes), attributes.conv};
}

template <GemmType kType>
Status InferFloats(const Call& call, Results& results) {
  const auto attributes = call.attributes<PackedConvAttributes>();
  const ConvAttributes& conv = attributes.conv;
  const GemmType type = GemmTypeOf(call, kType);
  PREHEAT_TRY(InferFloatConv(call, attributes, type, results));
  if (type == GemmType::kBf16 && (conv.transposed != 0 || conv.groups != 1)) return Invalid("takes only a plain conv");
  return CheckPackedConv(call, attributes.tile.key(type).layout, conv, UnpackedWeight(call, attributes.weight_sizes));
}

template <GemmType kType>
constexpr Kernel FloatConvKernel(const char* name) {
  return RunningAsGemm<DescribeFloats<kType>>(
      FloatGemmKernel(name).Attributes<PackedConvAttributes>(PREHEAT_PACKED_CONV_FIELDS).Infer(InferFloats<kType>));
}

ConvGemm DescribeInt8(const Call& call) {
  const auto attributes = call.attributes<Int8ConvAttributes>();
  const auto& [conv, input_zero_point, result] = attributes.quantized;
  return {attributes.tile.key(), UnpackedWeight(call, attributes.weight_sizes), conv, {}, input_zero_point, result};
}

// Describes a dynamic conv. The caller has checked that its number of taps divides K.
ConvGemm DescribeDynamic(const Call& call) {
  const auto [gemm, taps, conv] = call.attributes<DynamicConvAttributes>();
  const int rank = call.input(gemm_input::kX).rank;
  int64_t sizes[kMaxSpatialRank + 2] = {gemm.weights.format.n};
  std::copy_n(taps, rank - 2, sizes + 1);
  sizes[rank - 1] = gemm.weights.format.k;
  for (int axis = 1; axis < rank - 1; ++axis) sizes[rank - 1] /= sizes[axis];
  return {gemm.weights.key(), UnpackedWeight(call, sizes), conv, gemm.weights.format};
}

Status InferDynamic(const Call& call, Results& results) {
  const auto [gemm, taps, conv] = call.attributes<DynamicConvAttributes>();
  PREHEAT_TRY(CheckSpatialRank(call.input(gemm_input::kX)));
  if (conv.groups != 1 || conv.transposed != 0) return Invalid("this conv has one group, and is not transposed");
  const int64_t k = gemm.weights.format.k;
  int64_t tap_count = 1;
  for (int axis = 0; axis < call.input(gemm_input::kX).rank - 2; ++axis)
    tap_count = SaturatingMultiply(tap_count, taps[axis]);
  if (tap_count == 0 || !IsSize(tap_count) || k % tap_count != 0)
    return Invalid("{} taps do not divide a K of {}", tap_count, k);
  return InferDynamicGemm(call, InferConv, DescribeDynamic(call).weight.shape(), Words<ConvAttributes>(conv), results);
}

Scratch Int8Scratch(const Call& call) {
  Scratch scratch = ConvScratch<DescribeInt8>(call);
  if (!IsMatMul(DescribeInt8(call))) {
    scratch.worker_bytes = std::max(scratch.worker_bytes, DirectInt8ConvWorkerBytes(call));
  }
  return scratch;
}

Status RunInt8(const Call& call) {
  const ConvGemm problem = DescribeInt8(call);
  return !IsMatMul(problem) && RunDirectInt8Conv(call) ? Ok() : RunPhases(call, problem);
}

constexpr Kernel Int8ConvKernel(const char* name) {
  return RunningAsGemm<DescribeInt8>(Kernel(name)
                                         .Attributes<Int8ConvAttributes>(PREHEAT_INT8_CONV_FIELDS)
                                         .Inputs(2)
                                         .Infer(InferPackedInt8<Int8ConvAttributes>)
                                         .NeedsUnitAxis(LastAxisOfEach))
      .NeedsScratch(Int8Scratch)
      .Run(RunInt8);
}

constexpr Kernel DynamicConvKernel(const char* name) {
  return RunningAsGemm<DescribeDynamic>(
      FloatGemmKernel(name, 3)
          .Attributes<DynamicConvAttributes>(PREHEAT_DYNAMIC_GEMM_FIELDS " taps:[3] " PREHEAT_CONV_FIELDS)
          .Infer(InferDynamic));
}

}  // namespace

constexpr Kernel kPackedConv = WithFormula(FloatConvKernel<GemmType::kF32>("packed_conv"));
constexpr Kernel kBf16Conv = WithFormula(FloatConvKernel<GemmType::kBf16>("bf16_conv"));
constexpr Kernel kF16Conv = WithFormula(FloatConvKernel<GemmType::kF16>("f16_conv"));
constexpr Kernel kInt8Conv = Int8ConvKernel("int8_conv");
constexpr Kernel kDynamicConv = WithFormula(DynamicConvKernel("dynamic_conv"));

}  // namespace preheat
