#include "kernels/cpu/formula/formula_epilogue.h"

#include "kernels/common/shape_rules.h"
#include "kernels/cpu/gemm/selected_types.h"

namespace preheat {
namespace {

constexpr bool kHasFormulas = IsSelected(MicrokernelType::kFormula);

static_assert(WideStridedWalk::kMaxTensors == 1 + Formula::kMaxOperands);

Span<const int64_t> FormulaWords(const Call& call) {
  return call.attribute_words.subspan(kFirstFormulaWord, call.attribute_words.size() - kFirstFormulaWord);
}

}  // namespace

FormulaEpilogue::Tensors::Tensors(const Call& call, const Tensor& result) {
  items[0] = items[1] = &result;
  for (size_t i = kFirstFormulaInput; i < call.inputs.size(); ++i) items[count++] = &call.inputs[i];
}

Status CheckFormulaEpilogue(const Call& call, const TensorType& result) {
  if (!HasFormula(call)) return Ok();
  if (!kHasFormulas) {
    return Failure(Code::kUnsupported, "fused formulas were left out of this build: add the Plan to PREHEAT_PLANS");
  }
  for (size_t i = kFirstFormulaInput; i < call.inputs.size(); ++i) {
    if (!IsReal(call.inputs[i].dtype)) return Invalid("operand {} is missing or complex", i);
    PREHEAT_TRY(CheckBroadcastsTo(call, i, call.inputs[i].dtype, result.shape()));
  }
  const Tensor own{nullptr, result.dtype};
  const Formula formula(FormulaWords(call));
  PREHEAT_TRY(formula.Check(FormulaEpilogue::Tensors(call, own).operands()));
  return formula.steps().end()[-1].dtype() == result.dtype ? Ok() : Invalid("the formula changes the dtype");
}

FormulaEpilogue::FormulaEpilogue(const Call& call)
    : tensors_(call, call.output()),
      formula_(FormulaWords(call)),
      walk_(tensors_.all(), WideStridedWalk::Order::kMemory) {
  if (kHasFormulas) evaluator_.emplace(formula_, tensors_.operands());
}

void FormulaEpilogue::Apply(const Grid& block, int64_t rows, int64_t columns) const {
  if (!kHasFormulas) return;
  if (block.column_stride == 1) return ApplyToRuns(block.data, block.row_stride, rows, columns);
  const int64_t height = block.row_stride == 1 ? rows : 1;
  const int64_t row_bytes = block.row_stride * ElementBytes(tensors_.items[0]->dtype);
  for (int64_t row = 0; row < rows; row += height) {
    ApplyToRuns(block.data + row * row_bytes, block.column_stride, columns, height);
  }
}

// The block is cut into pieces whose columns lie along the walk's first axis, and whose rows lie along one axis too.
void FormulaEpilogue::ApplyToRuns(const std::byte* first, int64_t row_stride, int64_t rows, int64_t columns) const {
  const Tensor& result = *tensors_.items[0];
  const auto stride_of = [&](int axis) { return std::max<int64_t>(walk_.stride(axis, 0), 1); };
  int row_axis = 0;
  while (row_axis + 1 < walk_.rank() && stride_of(row_axis + 1) <= row_stride) ++row_axis;
  const int64_t step = row_stride / stride_of(row_axis);
  const bool follows_axis = step > 0 && step * stride_of(row_axis) == row_stride;
  const int64_t start = (first - result.as<std::byte>()) / ElementBytes(result.dtype);

  for (int64_t row = 0, height = 1; row < rows; row += height) {
    for (int64_t column = 0, width = 0; column < columns; column += width) {
      int64_t place[kMaxRank] = {};
      int64_t offset = start + row * row_stride + column;
      for (int axis = walk_.rank() - 1; axis >= 0; --axis) {
        place[axis] = std::clamp<int64_t>(offset / stride_of(axis), 0, walk_.size(axis) - 1);
        offset -= place[axis] * stride_of(axis);
      }
      width = stride_of(0) == 1 ? std::min(columns - column, walk_.size(0) - place[0]) : 1;
      const int64_t room = walk_.size(row_axis) - place[row_axis] - (row_axis == 0 ? width : 1);
      height = follows_axis && width == columns ? std::min(rows - row, room / step + 1) : 1;

      Grid grids[1 + Formula::kMaxOperands];
      for (int t = 0; t < walk_.tensor_count(); ++t) {
        offset = 0;
        for (int axis = 0; axis < walk_.rank(); ++axis) offset += place[axis] * walk_.stride(axis, t);
        grids[t] = {tensors_.items[t]->at(offset), step * walk_.stride(row_axis, t), walk_.run_stride(t)};
      }
      evaluator_->Run(grids, height, width);
    }
  }
}

}  // namespace preheat
