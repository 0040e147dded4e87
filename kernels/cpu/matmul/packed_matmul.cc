#include "kernels/cpu/matmul/packed_matmul.h"

#include <algorithm>

#include "kernels/common/strided_walk.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/float_panels.h"

namespace preheat {
namespace {

Status InferPack(const Call& call, Results& results) {
  const Tensor& b = call.input(0);
  const int64_t width = call.attributes<PackMatMulAttributes>().width;
  if (b.rank < 2) return Invalid("a matrix needs rank 2 or more, not {}", b.rank);
  PREHEAT_TRY(CheckPackOperands(call, b.size(-1), width));
  results.Add(b.dtype, RowsOf(b).shape()).sizes[b.rank - 2] = PackedFloats(b.size(-1), b.size(-2), width);
  return Ok();
}

// A panel of a half type is put together as f32.
Scratch PackScratch(const Call& call) {
  const Tensor& b = call.input(0);
  const int64_t floats = PanelFloats(b.size(-2), call.attributes<PackMatMulAttributes>().width);
  return {0, b.dtype == DType::kF32 ? 0 : SaturatingMultiply(floats, sizeof(float))};
}

Status RunPack(const Call& call) {
  const Tensor& b = call.input(0);
  const Tensor& packed = call.output();
  const int64_t width = call.attributes<PackMatMulAttributes>().width;
  const int64_t panel_floats = PanelFloats(b.size(-2), width);
  const int64_t panels = DivideRoundingUp(b.size(-1), width);
  const Tensor rows = RowsOf(packed);
  const Tensor matrices = RowsOf(RowsOf(b));
  const StridedWalk walk({&rows, &matrices});
  // Packs panels [first, end) of one matrix.
  const auto pack = [&](const int64_t* offsets, int64_t first, int64_t end, float* to) {
    const int64_t sizes[] = {std::min(end * width, b.size(-1)) - first * width, b.size(-2)};
    const int64_t strides[] = {b.stride(-1), b.stride(-2)};
    LocalTensor bias(call.input(1));
    if (bias.present()) bias.Slice(0, first * width, sizes[0]);
    PackPanels({b.at(offsets[1] + first * width * b.stride(-1)), b.dtype, 2, sizes, strides}, bias, width, to);
  };
  ForEachRange(call, walk.element_count() * panels, panel_floats, [&](int64_t begin, int64_t end, std::byte* scratch) {
    int64_t first = begin % panels;
    int64_t left = end - begin;
    walk.ForEachElement(begin / panels, DivideRoundingUp(end, panels), [&](const int64_t* offsets) {
      const int64_t count = std::min(left, panels - first);
      if (b.dtype == DType::kF32) {
        pack(offsets, first, first + count, packed.as<float>() + offsets[0] + first * panel_floats);
      } else {
        auto* wide = reinterpret_cast<float*>(scratch);
        for (int64_t panel = first; panel < first + count; ++panel) {
          pack(offsets, panel, panel + 1, wide);
          ConvertFromF32(wide, panel_floats, b.dtype, packed.at(offsets[0] + panel * panel_floats));
        }
      }
      left -= count;
      first = 0;
    });
  });
  return Ok();
}

template <DType kArithmetic>
Status InferPacked(const Call& call, Results& results) {
  const auto attributes = call.attributes<PackedMatMulAttributes>();
  const Tensor& a = call.input(0);
  const Tensor& packed = call.input(1);
  PREHEAT_TRY(CheckTile(attributes.tile, kArithmetic));
  if (a.rank < 2 || packed.rank == kMaxRank || !IsSize(attributes.columns)) return Invalid("these are not matrices");
  if (kArithmetic != DType::kF32) PREHEAT_TRY(CheckHalfOperand(a, a.size(-1)));
  const int64_t rows = FindMicrokernels(attributes.tile, kArithmetic)->PanelRows(a.size(-1));
  PREHEAT_TRY(CheckPacked(call, a.dtype, PackedFloats(attributes.columns, rows, attributes.tile.columns)));
  LocalTensor b(packed);
  b.own_sizes[b.rank - 1] = a.size(-1);
  b.InsertAxis(b.rank, attributes.columns);
  return InferUnpacked(call, kMatMul, b, Words<MatMulAttributes>(attributes.matmul), results);
}

Scratch PackedScratch(const Call& call) {
  return {WidenedBytes(call), Epilogue::ScratchBytes(call) + WidenedBlockBytes(call.input(1), call.input(0).size(-1))};
}

template <DType kArithmetic>
Status RunPacked(const Call& call) {
  const auto attributes = call.attributes<PackedMatMulAttributes>();
  PREHEAT_TRY(CheckPackedAlignment(call.input(1), attributes.tile.columns));
  const LocalTensor a = Widened(call, call.shared_scratch);
  LocalTensor panels(call.input(1));
  panels.own_sizes[panels.rank - 1] = 1;  // This axis now stands for the rows, which share their matrix.
  const Epilogue epilogue(call, attributes.matmul.activation);
  Multiply(call, *FindMicrokernels(attributes.tile, kArithmetic),
           {RowsOf(call.output()), RowsOf(epilogue.residual()), kAbsent, panels, RowsOf(a), nullptr, a.size(-1),
            attributes.columns},
           epilogue);
  return Ok();
}

template <DType kArithmetic>
constexpr Kernel MatMulKernel(const char* name) {
  return Kernel(name)
      .Attributes<PackedMatMulAttributes>(PREHEAT_TILE_FIELDS " columns " PREHEAT_UNARY_FIELDS("activation"))
      .Inputs(2, 2)
      .Infer(InferPacked<kArithmetic>)
      .NeedsScratch(PackedScratch)
      .NeedsUnitAxis(LastAxisOfEach)
      .Run(RunPacked<kArithmetic>)
      .CountsMacs(RowLength)
      .MayOverwriteInput(3);
}

}  // namespace

constexpr Kernel kPackMatMul = Kernel("pack_matmul")
                                   .Attributes<PackMatMulAttributes>("width")
                                   .Inputs(1, 1)
                                   .Infer(InferPack)
                                   .NeedsScratch(PackScratch)
                                   .NeedsUnitAxis(LastAxisOfResult)
                                   .Run(RunPack)
                                   .Packs();

constexpr Kernel kPackedMatMul = MatMulKernel<DType::kF32>("packed_matmul");
constexpr Kernel kBf16MatMul = MatMulKernel<DType::kBF16>("bf16_matmul");
constexpr Kernel kF16MatMul = MatMulKernel<DType::kF16>("f16_matmul");

}  // namespace preheat
