#include "kernels/cpu/elementwise/vector_elementwise.h"

#include <array>

#include "kernels/cpu/elementwise/activation.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/formula/formula_call.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/portable/copy.h"

namespace preheat {
namespace {

// Whether a call on f32 is one small grid that the vector loops can use as it is. They then do the work in less time
// than setting up a formula takes.
bool IsSmallGrid(const StridedWalk& walk) {
  constexpr int64_t kMaxRows = 63;
  constexpr int64_t kMaxElements = 8192;
  return walk.run_stride(0) == 1 && walk.element_count() <= kMaxElements &&
         (walk.rank() == 1 || (walk.rank() == 2 && walk.size(1) <= kMaxRows));
}

// The rows of a small grid, from one of its tensors to the result.
MappedRows<float> RowsOfGrid(const Call& call, const StridedWalk& walk, int t) {
  const float* from = (t == 0 ? call.output() : call.input(t - 1)).as<float>();
  auto* to = call.output().as<float>();
  if (walk.rank() == 1) return {from, 0, to, 0, 1, walk.run_length()};
  return {from, walk.stride(1, t), to, walk.stride(1, 0), walk.size(1), walk.run_length()};
}

Status RunUnary(const Call& call) {
  if (call.output().dtype == DType::kF32) {
    if (const StridedWalk walk({&call.output(), &call.input(0)}); IsSmallGrid(walk) && walk.run_stride(1) == 1) {
      ApplyActivation(call.attributes<UnaryAttributes>(), RowsOfGrid(call, walk, 1));
      return Ok();
    }
  }
  Formula formula;
  formula.Add(FormulaStep::Of(call.attributes<UnaryAttributes>(), call.output().dtype, 0));
  return EvaluateFormula(call, formula);
}

Status RunCast(const Call& call) {
  Formula formula;
  formula.Add(FormulaStep::Of(FormulaStep::Kind::kCast, call.output().dtype));
  return EvaluateFormula(call, formula);
}

Status InferBinary(const Call& call, Results& results) {
  if (HasVectorForm(call.attributes<BinaryAttributes>().op)) return InferAsReplacedInFloats(call, results);
  return Failure(Code::kUnsupported, "the operation has no vector form");
}

bool RunSmallBinary(const Call& call, BinaryOp op, const UnaryAttributes& activation) {
  const StridedWalk walk({&call.output(), &call.input(0), &call.input(1)});
  if (!IsSmallGrid(walk) || walk.run_stride(1) > 1 || walk.run_stride(2) > 1) return false;
  const auto operand = [&](int t) {
    const MappedRows<float> rows = RowsOfGrid(call, walk, t);
    return FloatRows{rows.from, rows.from_stride, walk.run_stride(t) == 0};
  };
  const MappedRows<float> result = RowsOfGrid(call, walk, 0);
  HostVectorKernels().combine(op, operand(1), operand(2), result.rows, result.columns, result.to, result.to_stride);
  if (activation.op != UnaryOp::kIdentity) ApplyActivation(activation, Joined(result));
  return true;
}

Status RunBinary(const Call& call) {
  const auto [op, activation] = call.attributes<BinaryAttributes>();
  const DType dtype = call.output().dtype;
  if (dtype == DType::kF32 && RunSmallBinary(call, op, activation)) return Ok();
  Formula formula;
  const uint8_t combined = formula.Add(FormulaStep::Of(op, TypeBeforeActivation(activation, dtype), 0, 1));
  if (activation.op != UnaryOp::kIdentity) formula.Add(FormulaStep::Of(activation, dtype, combined));
  return EvaluateFormula(call, formula);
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
        .Run([](const Call& call) { return EvaluateFormula(call, Formula(call.attribute_words)); })
        .Elementwise();

}  // namespace preheat
