#include "kernels/cpu/matmul/weight_only_matmul.h"

#include "kernels/common/strided_walk.h"
#include "kernels/cpu/gemm/driver.h"
#include "kernels/cpu/gemm/float_panels.h"
#include "kernels/cpu/gemm/pack_dynamic.h"

namespace preheat {
namespace {

// Enough rows to pay for dequantizing a panel, and few enough to stay in a cache.
constexpr int64_t kBlockRows = 192;
constexpr int64_t kMinTaskWeights = 32768;

enum Operand { kOut, kResidual, kLeft };

Status Infer(const Call& call, Results& results) {
  const auto [layout, tile, matmul] = call.attributes<WeightOnlyMatMulAttributes>();
  PREHEAT_TRY(CheckPackedWeights(call.input(1), layout));
  PREHEAT_TRY(CheckTile(tile));
  if (FindSet(layout)->widen == nullptr || tile.columns != layout.tile.columns) {
    return Invalid("these panels cannot be dequantized for a tile of {} columns", tile.columns);
  }
  if (!ComputesInF32(call.input(0).dtype)) return Invalid("the input must be f32 or a half type");
  const int64_t sizes[] = {layout.format.depth, layout.format.columns};
  return InferUnpacked(call, kMatMul, {nullptr, call.input(0).dtype, 2, sizes}, Words<MatMulAttributes>(matmul),
                       results);
}

Scratch PanelScratch(const Call& call) {
  const dynamic::WeightLayout layout = call.attributes<WeightOnlyMatMulAttributes>().layout;
  const int64_t panel_bytes = PanelFloats(layout.format.depth, layout.tile.columns) * int64_t{sizeof(float)};
  return {WidenedBytes(call), Epilogue::ScratchBytes(call) + panel_bytes};
}

Status Run(const Call& call) {
  PREHEAT_TRY(CheckPanelAlignment(call.input(1)));
  const auto attributes = call.attributes<WeightOnlyMatMulAttributes>();
  const dynamic::WeightFormat& format = attributes.layout.format;
  const dynamic::IntegerMicrokernels& set = *FindSet(attributes.layout);
  const Microkernels& floats = *FindMicrokernels(attributes.tile);
  const int64_t width = floats.tile.columns;
  const LocalTensor a = Widened(call, call.shared_scratch);
  const Epilogue epilogue(call, attributes.matmul.activation);
  const Tensor rows_of[] = {RowsOf(call.output()), RowsOf(epilogue.residual()), RowsOf(a)};
  const StridedWalk walk({&rows_of[kOut], &rows_of[kResidual], &rows_of[kLeft]});

  // The strip has its panel and columns.
  const auto multiply_run = [&](Strip strip, int64_t column, const int64_t* offsets, int64_t length,
                                std::byte* scratch) {
    for (int64_t done = 0; done < length; done += strip.rows) {
      const auto row = [&](Operand i) {
        return rows_of[i].present() ? rows_of[i].at(offsets[i] + done * walk.run_stride(i)) : nullptr;
      };
      strip.rows = StripRows(length - done, floats.tile.rows);
      strip.left = reinterpret_cast<const float*>(row(kLeft));
      const Epilogue::Rows rows{strip.rows, row(kOut), walk.run_stride(kOut), row(kResidual),
                                walk.run_stride(kResidual)};
      epilogue.Block(rows, column, strip.columns, scratch, [&](const FloatOutput& to) {
        strip.to = to;
        floats.multiply(strip);
      });
    }
  };

  const Partition rows{walk.element_count(), floats.tile.rows, DivideRoundingUp(walk.element_count(), kBlockRows)};
  Partition columns{format.columns, width, 1};
  columns.parts = std::clamp<int64_t>(format.columns * format.depth / kMinTaskWeights, 1, columns.units());
  call.ParallelFor(rows.parts * columns.parts, [&](int64_t task, std::byte* scratch) {
    auto* panel = reinterpret_cast<float*>(scratch + Epilogue::ScratchBytes(call));
    Strip strip;
    strip.depth = format.depth;
    strip.left_stride = walk.run_stride(kLeft);
    strip.panels = panel;
    strip.panel_stride = PanelFloats(format.depth, width);
    strip.is_only_row = rows.count == 1;
    const int64_t end = columns.Start(task % columns.parts + 1);
    for (int64_t column = columns.Start(task % columns.parts); column < end; column += width) {
      set.widen(format, call.input(1).at(column / width * set.panel_bytes(format)), panel);
      strip.columns = std::min(width, end - column);
      walk.ForEachRun(
          rows.Start(task / columns.parts), rows.Start(task / columns.parts + 1), rows.count,
          [&](const int64_t* offsets, int64_t length) { multiply_run(strip, column, offsets, length, scratch); });
    }
  });
  return Ok();
}

}  // namespace

WeightOnlyMatMulAttributes WeightOnlyAttributes(const dynamic::WeightFormat& format, const MatMulAttributes& matmul) {
  using dynamic::Family;
  for (const Family family : {Family::kAvx512, Family::kAvx2, Family::kPortable}) {
    const dynamic::IntegerMicrokernels* set = FindSet(format, family);
    for (int64_t rows = kMaxTileRows; set != nullptr && rows > 0; --rows) {
      const Tile tile{rows, set->tile.columns};
      if (FindMicrokernels(tile) != nullptr) return {{format, family, set->tile, set->packing}, tile, matmul};
    }
  }
  return {};
}

constexpr Kernel kWeightOnlyMatMul =
    Kernel("weight_only_matmul")
        .Attributes<WeightOnlyMatMulAttributes>(PREHEAT_WEIGHT_LAYOUT_FIELDS
                                                " float_tile:[2] " PREHEAT_UNARY_FIELDS("activation"))
        .Inputs(2, 2)
        .Infer(Infer)
        .NeedsScratch(PanelScratch)
        .NeedsUnitAxis(LastAxisOfEach)
        .Run(Run)
        .CountsMacs(RowLength)
        .MayOverwriteInput(3);

}  // namespace preheat
