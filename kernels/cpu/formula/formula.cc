#include "kernels/cpu/formula/formula.h"

#include "kernels/common/elements.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/multiply_add.h"
#include "kernels/portable/where.h"

namespace preheat {
namespace {

using Kind = FormulaStep::Kind;

bool CanFail(const FormulaStep& step) {
  const BinaryOp op = step.binary();
  if (step.kind != Kind::kBinary || IsFloat(step.dtype()) || op < BinaryOp::kFloorDivide || op > BinaryOp::kFmod) {
    return false;
  }
  int64_t number = step.number;
  return step.sources[1] != FormulaStep::kNumber || Load<int64_t>({&number, DType{step.number_type}}) <= 0;
}

}  // namespace

PrimitiveCall::PrimitiveCall(const FormulaStep& step, const Tensor* sources, const Tensor& result) : words_({}) {
  static constexpr const Kernel* kPrimitives[] = {nullptr, &kUnary, &kBinary, &kCast, &kWhere, &kMultiplyAdd};
  call.kernel = kPrimitives[static_cast<int>(step.kind)];
  call.inputs = {sources, static_cast<size_t>(step.arity())};
  call.outputs = {&result, 1};
  // A unary node's attributes are the last three words of a binary node's, and a cast's dtype takes the place of `op`.
  const bool is_unary = step.kind == Kind::kUnary;
  const int64_t first = step.kind == Kind::kCast ? static_cast<int64_t>(result.dtype) : step.op;
  words_ = Words<BinaryAttributes>({BinaryOp{first}, is_unary ? step.unary() : UnaryAttributes{}});
  call.attribute_words = {words_.data() + (is_unary ? 1 : 0), call.kernel->attribute_words};
}

Status Formula::Check(Span<const Tensor* const> operands) const {
  if (count_ == 0) return Invalid("the formula is empty");
  for (int index = 0; index < count_; ++index) {
    const FormulaStep& step = steps_[index];
    if (step.kind > Kind::kMultiplyAdd) return Failure(Code::kUnsupported, "step {} is of an unknown kind", index);
    Tensor sources[3];
    for (int i = 0; i < step.arity(); ++i) {
      const size_t source = step.sources[i];
      const bool exists = source < FormulaStep::kFirstResult ? source < operands.size()
                          : source == FormulaStep::kNumber
                              ? step.kind != Kind::kUnary
                              : static_cast<int>(source) < FormulaStep::kFirstResult + index;
      if (exists) sources[i].dtype = step.Widened(TypeOf(step, i, operands));
      if (!IsReal(sources[i].dtype)) return Invalid("source {} of step {} is missing or complex", i, index);
    }
    const Tensor result{nullptr, step.Widened(step.dtype())};
    const PrimitiveCall primitive(step, sources, result);
    Results results;
    PREHEAT_TRY(primitive.call.kernel->infer(primitive.call, results));
    if (!IsReal(result.dtype) || results[0].dtype != result.dtype) return Invalid("step {} has the wrong dtype", index);
    if (CanFail(step)) return Invalid("step {} could divide by zero", index);
  }
  return Ok();
}

}  // namespace preheat
