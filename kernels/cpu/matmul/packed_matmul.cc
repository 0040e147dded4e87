#include "kernels/cpu/matmul/packed_matmul.h"

#include <algorithm>

#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/half_weight_loops.h"
#include "kernels/cpu/gemm/selected_types.h"
#include "kernels/cpu/matmul/digit_matmul.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

int64_t RowLength(const Call& call) { return call.input(gemm_input::kX).size(-1); }

// A key that no build has a microkernel for needs no scratch, since it never runs.
Scratch MatMulScratch(const Call& call, const GemmKey& key, const WeightFormat& format, int64_t converted_bytes) {
  const GemmMicrokernel* microkernel = DescribeGemm(key);
  if (microkernel == nullptr) return {};
  const int64_t rows = RowsOf(call.output()).ElementCount();
  return {GemmInputBytes(call, key.layout.type),
          SaturatingAdd(GemmWorkerBytes(call, *microkernel, format, rows), converted_bytes)};
}

Status RunMatMul(const Call& call, const GemmKey& key, const WeightFormat& format, const MatMulAttributes& matmul,
                 const GemmMicrokernel* dequantizer = nullptr) {
  Gemm gemm{nullptr, format};
  LocalTensor panels(call.input(gemm_input::kWeight));
  panels.own_sizes[panels.rank - 1] = 1;  // This axis now stands for the rows, which share their matrix.
  PREHEAT_TRY(FindHostGemm(key, panels, gemm.microkernel));
  const LocalTensor a = GemmInput(call, key.layout.type, call.shared_scratch);
  const Epilogue epilogue(call, matmul.activation);
  gemm.out = RowsOf(call.output());
  gemm.panels = panels;
  gemm.lhs = RowsOf(a);
  gemm.residual = RowsOf(epilogue.residual());
  gemm.epilogue = &epilogue;
  gemm.row_scales = call.input(gemm_input::kRowScales);
  gemm.dequantizer = dequantizer;
  RunGemm(call, gemm);
  return Ok();
}

template <GemmType kType>
Status InferFloats(const Call& call, Results& results) {
  const auto [tile, n, matmul] = call.attributes<PackedMatMulAttributes>();
  const Tensor& a = call.input(gemm_input::kX);
  const Tensor& packed = call.input(gemm_input::kWeight);
  if (a.rank < 2) return Invalid("a matrix needs rank 2 or more, not {}", a.rank);
  if (packed.rank == kMaxRank) return Invalid("the packed weights have too many axes");
  if (!IsSize(n)) return Invalid("a matrix cannot have {} columns", n);
  const GemmKey key = tile.key(GemmTypeOf(call, kType));
  PREHEAT_TRY(CheckFloatGemm(call, key, a.size(-1), n));
  PREHEAT_TRY(CheckPackedSize(call, a.dtype,
                              PackedBytes(key.layout, {n, a.size(-1)}) / ElementBytes(PanelDType(key.layout.type))));
  LocalTensor b(packed);
  b.own_sizes[b.rank - 1] = a.size(-1);
  b.InsertAxis(b.rank, n);
  return InferUnpacked(call, InferMatMul, b, Words<MatMulAttributes>(matmul), results);
}

template <GemmType kType>
Scratch FloatScratch(const Call& call) {
  const auto [tile, n, matmul] = call.attributes<PackedMatMulAttributes>();
  const WeightFormat format{n, RowLength(call)};
  const bool converts = kType == GemmType::kF32 && IsHalf(call.input(gemm_input::kWeight).dtype);
  return MatMulScratch(call, tile.key(GemmTypeOf(call, kType)), format,
                       converts ? ConvertedPanelBytes(tile.key().layout, format, false) : 0);
}

// Products of bf16 tensors are exact in a microkernel for bf16, which is faster once enough rows share the weights.
bool PrefersBf16Products(const Call& call, const FloatTile& tile) {
  constexpr int64_t kMinRows = 16;
  const Tensor& packed = call.input(gemm_input::kWeight);
  return kHasAny<MicrokernelType::kHalf> && packed.dtype == DType::kBF16 && packed.rank == 1 &&
         RowsOf(call.output()).ElementCount() >= kMinRows && RowLength(call) % 2 == 0 &&
         tile.nr == HostLoops<HalfWeightLoops>().nr &&
         FindGemm(HostCpuFeatures(), tile.key(GemmType::kBf16)) != nullptr;
}

template <GemmType kType>
Status RunFloats(const Call& call) {
  const auto [tile, n, matmul] = call.attributes<PackedMatMulAttributes>();
  const GemmType type = PrefersBf16Products(call, tile) ? GemmType::kBf16 : GemmTypeOf(call, kType);
  return RunMatMul(call, tile.key(type), {n, RowLength(call)}, matmul);
}

template <GemmType kType>
constexpr Kernel FloatMatMulKernel(const char* name) {
  return WithFormula(
      FloatGemmKernel(name)
          .Attributes<PackedMatMulAttributes>(PREHEAT_TILE_FIELDS " n " PREHEAT_UNARY_FIELDS("activation"))
          .Infer(InferFloats<kType>)
          .NeedsScratch(FloatScratch<kType>)
          .Run(RunFloats<kType>)
          .CountsMacs(RowLength));
}

Status InferDynamic(const Call& call, Results& results) {
  const auto [gemm, matmul] = call.attributes<DynamicMatMulAttributes>();
  const int64_t sizes[] = {gemm.weights.format.k, gemm.weights.format.n};
  return InferDynamicGemm(call, InferMatMul, sizes, Words<MatMulAttributes>(matmul), results);
}

Scratch DynamicScratch(const Call& call) {
  const auto weights = call.attributes<QuantizedWeightAttributes>();
  return MatMulScratch(call, weights.key(), weights.format, 0);
}

Status RunDynamic(const Call& call) {
  const auto [gemm, matmul] = call.attributes<DynamicMatMulAttributes>();
  return RunMatMul(call, gemm.weights.key(), gemm.weights.format, matmul);
}

Status InferWeightOnly(const Call& call, Results& results) {
  const auto [weights, tile, matmul] = call.attributes<WeightOnlyMatMulAttributes>();
  PREHEAT_TRY(CheckQuantizedWeights(call, weights));
  PREHEAT_TRY(CheckFloatGemm(call, tile.key(), weights.format.k, weights.format.n));
  if (!IsGrouped(weights.key().layout.type) || tile.nr != weights.tile.nr) {
    return Invalid("these panels cannot be dequantized for a tile of {} columns", tile.nr);
  }
  const int64_t sizes[] = {weights.format.k, weights.format.n};
  return InferUnpacked(call, InferMatMul, {nullptr, call.input(gemm_input::kX).dtype, 2, sizes},
                       Words<MatMulAttributes>(matmul), results);
}

Scratch WeightOnlyScratch(const Call& call) {
  const auto [weights, tile, matmul] = call.attributes<WeightOnlyMatMulAttributes>();
  Scratch scratch;
  if (weights.key().layout.type == GemmType::kGrouped) {
    scratch =
        MatMulScratch(call, tile.key(), weights.format, ConvertedPanelBytes(tile.key().layout, weights.format, true));
  }
  if (const GemmMicrokernel* integers = DescribeGemm(weights.key())) {
    scratch.worker_bytes = std::max(scratch.worker_bytes, DigitMatMulWorkerBytes(call, *integers, weights.format));
  }
  return scratch;
}

// Whether multiplying digits is quicker than dequantizing the weights and multiplying floats.
bool PrefersDigits(const Call& call, const GemmMicrokernel& integers, const GemmMicrokernel* floats) {
  constexpr int64_t kDequantizingInRows = 8;  // It takes as long as multiplying this many rows of floats.
  if (integers.functions->dequantize_panel == nullptr) return true;
  if (floats == nullptr) return false;
  const int64_t rows = RowsOf(call.output()).ElementCount();
  return rows * UsualDigits(call.output().dtype) * floats->peak < (rows + kDequantizingInRows) * integers.peak;
}

Status RunWeightOnly(const Call& call) {
  const auto [weights, tile, matmul] = call.attributes<WeightOnlyMatMulAttributes>();
  const GemmMicrokernel* integers = nullptr;
  PREHEAT_TRY(FindHostGemm(weights.key(), call.input(gemm_input::kWeight), integers));
  if (!PrefersDigits(call, *integers, DescribeGemm(tile.key())))
    return RunMatMul(call, tile.key(), weights.format, matmul, integers);
  RunDigitMatMul(call, *integers, weights.format, Epilogue(call, matmul.activation));
  return Ok();
}

}  // namespace

WeightOnlyMatMulAttributes WeightOnlyMatMulAttributes::For(CpuFeatures cpu, const WeightFormat& format,
                                                           const MatMulAttributes& matmul) {
  const GemmMicrokernel* floats = nullptr;
  const GemmMicrokernel* grouped = FirstGemm(cpu, [&](const GemmMicrokernel& row) {
    if (!IsGrouped(row.key.layout.type)) return false;
    floats =
        FirstGemm(cpu, [&](const GemmMicrokernel& other) { return IsDirectGemm(other) && other.nr() == row.nr(); });
    return floats != nullptr;
  });
  return {QuantizedWeightAttributes::Of(format, grouped->key), FloatTile::Of(floats->key), matmul};
}

constexpr Kernel kPackedMatMul = FloatMatMulKernel<GemmType::kF32>("packed_matmul");
constexpr Kernel kBf16MatMul = FloatMatMulKernel<GemmType::kBf16>("bf16_matmul");
constexpr Kernel kF16MatMul = FloatMatMulKernel<GemmType::kF16>("f16_matmul");

constexpr Kernel kDynamicMatMul = WithFormula(
    FloatGemmKernel("dynamic_matmul", 3)
        .Attributes<DynamicMatMulAttributes>(PREHEAT_DYNAMIC_GEMM_FIELDS " " PREHEAT_UNARY_FIELDS("activation"))
        .Infer(InferDynamic)
        .NeedsScratch(DynamicScratch)
        .Run(RunDynamic)
        .CountsMacs(RowLength));

constexpr Kernel kWeightOnlyMatMul =
    WithFormula(FloatGemmKernel("weight_only_matmul")
                    .Attributes<WeightOnlyMatMulAttributes>(PREHEAT_QUANTIZED_WEIGHT_FIELDS
                                                            " float_tile:[2] " PREHEAT_UNARY_FIELDS("activation"))
                    .Infer(InferWeightOnly)
                    .NeedsScratch(WeightOnlyScratch)
                    .Run(RunWeightOnly)
                    .CountsMacs(RowLength));

}  // namespace preheat
