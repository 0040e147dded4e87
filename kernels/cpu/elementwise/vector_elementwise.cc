#include "kernels/cpu/elementwise/vector_elementwise.h"

#include <array>

#include "kernels/common/shape_rules.h"
#include "kernels/cpu/elementwise/blocks.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/formula/evaluator.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/portable/copy.h"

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

Status Evaluate(const Call& call, const Formula& formula) {
  constexpr int64_t kTaskElements = 32768;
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

Status RunUnary(const Call& call) {
  Formula formula;
  formula.Add(FormulaStep::Of(call.attributes<UnaryAttributes>(), call.output().dtype, 0));
  return Evaluate(call, formula);
}

Status RunCast(const Call& call) {
  Formula formula;
  formula.Add(FormulaStep::Of(FormulaStep::Kind::kCast, call.output().dtype));
  return Evaluate(call, formula);
}

Status InferBinary(const Call& call, Results& results) {
  if (HasVectorForm(call.attributes<BinaryAttributes>().op)) return InferAsReplacedInFloats(call, results);
  return Failure(Code::kUnsupported, "the operation has no vector form");
}

Status RunBinary(const Call& call) {
  const auto [op, activation] = call.attributes<BinaryAttributes>();
  const DType dtype = call.output().dtype;
  Formula formula;
  const uint8_t combined = formula.Add(FormulaStep::Of(op, TypeBeforeActivation(activation, dtype), 0, 1));
  if (activation.op != UnaryOp::kIdentity) formula.Add(FormulaStep::Of(activation, dtype, combined));
  return Evaluate(call, formula);
}

Status InferFormula(const Call& call, Results& results) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (!IsReal(call.inputs[i].dtype)) return Invalid("operand {} is missing or complex", i);
  }
  const Formula formula(call.attribute_words);
  PREHEAT_TRY(formula.Check(Tensors(call, nullptr).operands()));
  return AddBroadcastResult(call, formula.steps().end()[-1].dtype(), results);
}

}  // namespace

constexpr Kernel kVectorUnary = Kernel("vector_unary")
                                    .Replaces(kUnary)
                                    .Attributes<UnaryAttributes>(PREHEAT_UNARY_FIELDS("op"))
                                    .Inputs(1)
                                    .Infer(InferAsReplacedInFloats)
                                    .Run(RunUnary)
                                    .Elementwise();

constexpr Kernel kVectorBinary = Kernel("vector_binary")
                                     .Replaces(kBinary)
                                     .Attributes<BinaryAttributes>(PREHEAT_BINARY_FIELDS)
                                     .Inputs(2)
                                     .Infer(InferBinary)
                                     .Run(RunBinary)
                                     .Elementwise();

constexpr Kernel kVectorCast = Kernel("vector_cast")
                                   .Replaces(kCast)
                                   .Attributes<CastAttributes>("dtype:t")
                                   .Inputs(1)
                                   .Infer(InferAsReplacedInFloats)
                                   .Run(RunCast)
                                   .Elementwise();

constexpr Kernel kVectorFormula =
    Kernel("vector_formula")
        .Attributes<std::array<FormulaStep, Formula::kMaxSteps>>("formula:formula")
        .Inputs(1, Formula::kMaxOperands - 1)
        .Infer(InferFormula)
        .Run([](const Call& call) { return Evaluate(call, Formula(call.attribute_words)); })
        .Elementwise();

}  // namespace preheat
