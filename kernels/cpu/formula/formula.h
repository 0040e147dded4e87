// A formula is a short list of elementwise operations that a kernel evaluates in one pass over memory. Each step stands
// for one primitive, and rounds its result to its own dtype, so a formula gives what the separate nodes would.
#pragma once

#include <algorithm>
#include <cstring>

#include "kernels/portable/binary.h"
#include "runtime/kernel.h"

namespace preheat {

// Plans store each step as two attribute words.
struct FormulaStep {
  // Add new kinds only at the end.
  enum class Kind : uint8_t { kEnd, kUnary, kBinary, kCast, kWhere, kMultiplyAdd };

  // A source below kFirstResult is an operand of the formula. kFirstResult + i is the result of the earlier step i.
  static constexpr uint8_t kFirstResult = 16;
  static constexpr uint8_t kNumber = 255;  // This source is the step's own `number`.

  Kind kind;
  uint8_t op;  // A UnaryOp or a BinaryOp.
  // The dtype of the result. Except in a where, f32, f16 and bf16 may be mixed, and are computed in f32.
  uint8_t result_type;
  uint8_t number_type;
  uint8_t sources[4];  // The last is unused.
  union {
    int64_t number;       // Its first bytes are an element of `number_type`.
    float parameters[2];  // The alpha and beta of a unary step.
  };

  static FormulaStep Of(Kind kind, DType result) { return {kind, 0, static_cast<uint8_t>(result), 0, {}, {}}; }
  static FormulaStep Of(const UnaryAttributes& unary, DType result, uint8_t source) {
    FormulaStep step = Of(Kind::kUnary, result);
    step.op = static_cast<uint8_t>(unary.op);
    step.sources[0] = source;
    step.parameters[0] = static_cast<float>(unary.alpha);
    step.parameters[1] = static_cast<float>(unary.beta);
    return step;
  }
  static FormulaStep Of(BinaryOp op, DType result, uint8_t a, uint8_t b) {
    return {Kind::kBinary, static_cast<uint8_t>(op), static_cast<uint8_t>(result), 0, {a, b}, {}};
  }

  DType dtype() const { return DType{result_type}; }
  int arity() const { return kind >= Kind::kWhere ? 3 : kind == Kind::kBinary ? 2 : 1; }
  UnaryAttributes unary() const { return {UnaryOp{op}, parameters[0], parameters[1]}; }
  BinaryOp binary() const { return BinaryOp{op}; }
  // The dtype in which the step computes a source or a result that is stored as `stored`.
  DType Widened(DType stored) const { return IsHalf(stored) && kind != Kind::kWhere ? DType::kF32 : stored; }
};

// The result of a formula is that of its last step.
class Formula {
 public:
  static constexpr int kMaxOperands = 12;
  static constexpr size_t kStepWords = WordCount<FormulaStep>();
  static constexpr int kMaxSteps = kMaxAttributeWords / kStepWords;

  Formula() {}  // NOLINT(modernize-use-equals-default): small calls would notice if all steps were zeroed.
  // Reads steps until the words end, or one is of the kind kEnd.
  explicit Formula(Span<const int64_t> words) {
    for (size_t at = 0; at < words.size() && count_ < kMaxSteps; at += kStepWords) {
      const int64_t pair[] = {words[at], at + 1 < words.size() ? words[at + 1] : 0};
      std::memcpy(&steps_[count_], pair, sizeof(pair));
      if (steps_[count_].kind == FormulaStep::Kind::kEnd) break;
      ++count_;
    }
  }

  Span<const FormulaStep> steps() const { return {steps_, static_cast<size_t>(count_)}; }

  // Appends a step, for which there must be room, and returns the source that stands for its result.
  uint8_t Add(const FormulaStep& step) {
    steps_[count_] = step;
    return static_cast<uint8_t>(FormulaStep::kFirstResult + count_++);
  }

  // The dtype of one of a step's sources, which must exist.
  DType TypeOf(const FormulaStep& step, int i, Span<const Tensor* const> operands) const {
    const int source = step.sources[i];
    if (source < FormulaStep::kFirstResult) return operands[source]->dtype;
    return source == FormulaStep::kNumber ? DType{step.number_type}
                                          : steps_[source - FormulaStep::kFirstResult].dtype();
  }

  // Checks that there are steps, and that each is defined for its sources and cannot fail. Integers may therefore be
  // divided only by a positive number.
  Status Check(Span<const Tensor* const> operands) const;

 private:
  int count_ = 0;
  FormulaStep steps_[kMaxSteps];
};

// The dtype in which a binary node holds its result until the activation. A half type is not rounded in between, except
// before a clamp, which then gives the same result and lets a CPU with arithmetic in f16 use that.
inline DType TypeBeforeActivation(const UnaryAttributes& activation, DType result) {
  const bool may_round =
      activation.op == UnaryOp::kIdentity || (activation.op == UnaryOp::kClamp && result == DType::kF16);
  return IsHalf(result) && !may_round ? DType::kF32 : result;
}

// A call of the primitive that a step stands for, on sources and a result of its widened dtypes.
class PrimitiveCall {
 public:
  PrimitiveCall(const FormulaStep& step, const Tensor* sources, const Tensor& result);
  PrimitiveCall(const PrimitiveCall&) = delete;
  PrimitiveCall& operator=(const PrimitiveCall&) = delete;

  Call call;

 private:
  Words<BinaryAttributes> words_;
};

// A kernel that takes a formula applies it to its own result, which is the formula's operand 0 and keeps its dtype and
// shape. The steps are the attribute words from kFirstFormulaWord on. The further operands are the inputs from
// kFirstFormulaInput on, and broadcast to the result.
inline constexpr size_t kFirstFormulaWord = 32;
inline constexpr size_t kFirstFormulaInput = 5;
inline constexpr size_t kMaxInputsWithFormula = kFirstFormulaInput + Formula::kMaxOperands - 1;

// Lets a finished kernel take a formula. It must use CheckFormulaEpilogue and FormulaEpilogue.
constexpr Kernel WithFormula(Kernel kernel) {
  if (kernel.attribute_words > kFirstFormulaWord || kernel.max_inputs > kFirstFormulaInput) __builtin_trap();
  kernel.attribute_words = kMaxAttributeWords;
  kernel.max_inputs = kMaxInputsWithFormula;
  return kernel;
}
constexpr bool TakesFormula(const Kernel& kernel) {
  return kernel.attribute_words == kMaxAttributeWords && kernel.max_inputs == kMaxInputsWithFormula;
}

}  // namespace preheat
