#include "kernels/cpu/formula/formula_call.h"

#include <utility>

#include "kernels/common/shape_rules.h"
#include "kernels/cpu/elementwise/blocks.h"
#include "kernels/cpu/formula/evaluator.h"

namespace preheat {
namespace {

// The result of a call, and then its inputs.
struct Tensors {
  Tensors(const Call& call, const Tensor* result) : items{result} {
    for (const Tensor& input : call.inputs) items[count++] = &input;
  }
  Span<const Tensor* const> operands() const { return {items + 1, count - 1}; }

  const Tensor* items[1 + Formula::kMaxOperands];
  size_t count = 1;
};

constexpr int64_t kTaskElements = 32768;

// Takes several short inner axes as the columns, and gathers the operands that are not evenly spaced along them by
// tables. It does nothing, and gives false, unless the result is dense over at least two such axes.
[[gnu::noinline]] bool EvaluateByTables(const Call& call, const Tensors& tensors, const Evaluator& evaluator,
                                        const WideStridedWalk& walk) {
  // Gathering is slower than a call for each grid, unless that is small or its rows are very short.
  constexpr int64_t kTableEntries = 1024;
  const int64_t max_columns = walk.run_length() < 8 ? kTableEntries / 4 : kTableEntries / 8;
  int axes = 0;
  int64_t columns = 1;
  while (axes + 1 < walk.rank() && walk.stride(axes, 0) == columns && walk.size(axes) <= max_columns / columns) {
    columns *= walk.size(axes++);
  }
  if (axes < 2) return false;

  int64_t entries[kTableEntries];
  int64_t* offsets = entries;
  const int64_t* tables[WideStridedWalk::kMaxTensors];
  int64_t outer_sizes[kMaxRank];
  int64_t outer_strides[WideStridedWalk::kMaxTensors][kMaxRank];
  Tensor outer[WideStridedWalk::kMaxTensors];
  const Tensor* outer_list[WideStridedWalk::kMaxTensors];
  for (int t = 0; t < walk.tensor_count(); ++t) {
    if (entries + kTableEntries - offsets < columns) return false;
    offsets[0] = 0;
    bool is_even = true;
    for (int64_t axis = 0, length = 1; axis < axes; length *= walk.size(axis++)) {
      const int64_t stride = walk.stride(axis, t);
      for (int64_t i = length; i < length * walk.size(axis); ++i) offsets[i] = offsets[i - length] + stride;
      is_even = is_even && stride == length * walk.run_stride(t);
    }
    if (!is_even && offsets[columns - 1] > INT32_MAX / int64_t{sizeof(int64_t)}) return false;
    tables[t] = is_even ? nullptr : std::exchange(offsets, offsets + columns);
    for (int axis = axes; axis < walk.rank(); ++axis) {
      outer_sizes[walk.rank() - 1 - axis] = walk.size(axis);
      outer_strides[t][walk.rank() - 1 - axis] = walk.stride(axis, t);
    }
    outer[t] = {nullptr, DType::kU8, walk.rank() - axes, outer_sizes, outer_strides[t]};
    outer_list[t] = &outer[t];
  }

  const WideStridedWalk rows({outer_list, tensors.count}, WideStridedWalk::Order::kRowMajor);
  ForEachRange(call, rows.element_count(), columns / 2, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    rows.ForEachRun(begin, end, end, [&](const int64_t* starts, int64_t count) {
      Grid grids[WideStridedWalk::kMaxTensors];
      for (int t = 0; t < walk.tensor_count(); ++t) {
        grids[t] = {tensors.items[t]->at(starts[t]), rows.run_stride(t), tables[t] != nullptr ? 0 : walk.run_stride(t)};
      }
      evaluator.Run(grids, count, columns, tables);
    });
  });
  return true;
}

}  // namespace

Status InferFormula(const Call& call, Results& results) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!IsReal(call.inputs[i].dtype)) return Invalid("operand {} is missing or complex", i);
  }
  const Formula formula(call.attribute_words);
  PREHEAT_TRY(formula.Check(Tensors(call, nullptr).operands()));
  return AddBroadcastResult(call, formula.steps().end()[-1].dtype(), results);
}

Status EvaluateFormula(const Call& call, const Formula& formula) {
  const Tensors tensors(call, &call.output());
  const Evaluator evaluator(formula, tensors.operands());
  const WideStridedWalk walk({tensors.items, tensors.count}, WideStridedWalk::Order::kMemory);
  // A small tensor is mostly one grid, and would notice the cost of cutting it.
  if (walk.rank() <= 2 && walk.element_count() <= kTaskElements) {
    Grid grids[WideStridedWalk::kMaxTensors];
    for (int t = 0; t < walk.tensor_count(); ++t) {
      grids[t] = {tensors.items[t]->at(0), walk.rank() == 2 ? walk.stride(1, t) : 0, walk.run_stride(t)};
    }
    evaluator.Run(grids, walk.rank() == 2 ? walk.size(1) : 1, walk.run_length());
    return Ok();
  }
  if (EvaluateByTables(call, tensors, evaluator, walk)) return Ok();
  const Blocks blocks(walk, walk.tensor_count(), kTaskElements);
  blocks.ForEach(call, [&](const auto& block) {
    Grid grids[WideStridedWalk::kMaxTensors];
    for (int t = 0; t < walk.tensor_count(); ++t) {
      grids[t] = {tensors.items[t]->at(block.offsets[t]), blocks.row_stride(t), blocks.column_stride(t)};
    }
    evaluator.Run(grids, block.rows, block.columns);
  });
  return Ok();
}

}  // namespace preheat
