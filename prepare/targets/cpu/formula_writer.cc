#include "prepare/targets/cpu/formula_writer.h"

#include "kernels/common/elements.h"
#include "kernels/cpu/formula/step_runner.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/multiply_add.h"
#include "kernels/portable/where.h"
#include "support/primitive.h"

namespace preheat {
namespace {

using Kind = FormulaStep::Kind;

// Sets a step's number, and returns the source that stands for it.
template <typename Number>
uint8_t SetNumber(FormulaStep& step, Number number, DType dtype) {
  step.number_type = static_cast<uint8_t>(dtype);
  Store(number, Tensor{&step.number, dtype});
  return FormulaStep::kNumber;
}

class Writer {
 public:
  explicit Writer(Value* first_operand) {
    if (first_operand != nullptr) SourceOf(first_operand);
  }

  void Add(const Node& node) {
    const Kernel& primitive = PrimitiveOf(*node.kernel);
    const DType dtype = node.output()->type.dtype;
    uint8_t result = 0;
    if (&primitive == &kUnary) {
      const auto unary = node.attributes<UnaryAttributes>();
      const uint8_t x = SourceOf(node.input(0));
      result = IsFloat(dtype) ? AddUnary(unary, dtype, x) : AddIntegerUnary(unary, dtype, x);
    } else if (&primitive == &kBinary) {
      const auto [op, activation] = node.attributes<BinaryAttributes>();
      result = AddBinary(op, TypeBeforeActivation(activation, dtype), node);
      if (activation.op != UnaryOp::kIdentity) result = AddUnary(activation, dtype, result);
    } else if (&primitive == &kCast || &primitive == &kWhere || &primitive == &kMultiplyAdd) {
      const Kind kind = &primitive == &kCast ? Kind::kCast : &primitive == &kWhere ? Kind::kWhere : Kind::kMultiplyAdd;
      result = AddOnInputs(FormulaStep::Of(kind, dtype), node);
    } else {
      has_failed_ = true;
    }
    sources_.emplace_back(node.output(), result);
  }

  std::optional<WrittenFormula> Finish() {
    if (has_failed_ || written_.operands.empty()) return std::nullopt;
    std::vector<Tensor> types;
    for (const Value* operand : written_.operands) types.push_back({nullptr, operand->type.dtype});
    std::vector<const Tensor*> operands;
    operands.reserve(types.size());
    for (const Tensor& type : types) operands.push_back(&type);
    if (!formula_.Check(operands).ok()) return std::nullopt;
    for (const FormulaStep& step : formula_.steps()) {
      const Words<FormulaStep> words(step);
      written_.words.insert(written_.words.end(), words.data(), words.data() + words.size());
      written_.has_fast_loop |= HasFastLoop(step, formula_.TypeOf(step, step.arity() - 1, operands));
    }
    return std::move(written_);
  }

 private:
  uint8_t SourceOf(Value* value) {
    for (const auto& [known, source] : sources_) {
      if (known == value) return source;
    }
    has_failed_ |= written_.operands.size() == Formula::kMaxOperands;
    sources_.emplace_back(value, static_cast<uint8_t>(written_.operands.size()));
    written_.operands.push_back(value);
    return sources_.back().second;
  }

  uint8_t Append(const FormulaStep& step) {
    has_failed_ |= formula_.steps().size() == Formula::kMaxSteps;
    return has_failed_ ? 0 : formula_.Add(step);
  }

  // The first constant scalar among the node's inputs becomes the step's number.
  uint8_t AddOnInputs(FormulaStep step, const Node& node) {
    for (int i = 0; i < step.arity(); ++i) {
      Value* input = node.input(i);
      const DType dtype = input->type.dtype;
      if (step.number_type != 0 || !input->constant || !input->estimate || input->type.rank != 0 || !IsReal(dtype)) {
        step.sources[i] = SourceOf(input);
      } else {
        step.sources[i] = IsFloat(dtype) ? SetNumber(step, input->estimate->real, dtype)
                                         : SetNumber(step, input->estimate->integer, dtype);
      }
    }
    return Append(step);
  }

  // PyTorch too computes a cube by multiplying.
  uint8_t AddBinary(BinaryOp op, DType dtype, const Node& node) {
    const Value& exponent = *node.input(1);
    if (op != BinaryOp::kPower || !IsFloat(dtype) || !exponent.constant || exponent.type.rank != 0 ||
        !exponent.estimate || exponent.estimate->real != 3) {
      return AddOnInputs(FormulaStep::Of(op, dtype, 0, 0), node);
    }
    const uint8_t x = SourceOf(node.input(0));
    const uint8_t square = Append(FormulaStep::Of(BinaryOp::kMultiply, IsHalf(dtype) ? DType::kF32 : dtype, x, x));
    return Append(FormulaStep::Of(BinaryOp::kMultiply, dtype, square, x));
  }

  // A step holds its parameters as f32, in which the narrower floats use them anyway.
  uint8_t AddUnary(const UnaryAttributes& unary, DType dtype, uint8_t x) {
    const FormulaStep step = FormulaStep::Of(unary, dtype, x);
    const bool is_exact = step.unary().alpha == unary.alpha && step.unary().beta == unary.beta;
    has_failed_ |= !is_exact && dtype != DType::kF32 && !IsHalf(dtype);
    return Append(step);
  }

  uint8_t AddWithNumber(BinaryOp op, DType dtype, uint8_t x, int64_t number) {
    FormulaStep step = FormulaStep::Of(op, dtype, x, 0);
    step.sources[1] = SetNumber(step, number, dtype);
    return Append(step);
  }

  // These are written as binary operations, which have fast loops for integers and bool.
  uint8_t AddIntegerUnary(const UnaryAttributes& unary, DType dtype, uint8_t x) {
    if (unary.op == UnaryOp::kBitwiseNot) return AddWithNumber(BinaryOp::kXor, dtype, x, -1);
    if (unary.op == UnaryOp::kNegate) return AddWithNumber(BinaryOp::kMultiply, dtype, x, -1);
    if (unary.op == UnaryOp::kSquare) return Append(FormulaStep::Of(BinaryOp::kMultiply, dtype, x, x));
    return AddUnary(unary, dtype, x);
  }

  Formula formula_;
  WrittenFormula written_;
  std::vector<std::pair<const Value*, uint8_t>> sources_;
  bool has_failed_ = false;
};

}  // namespace

std::optional<WrittenFormula> WrittenFormula::Of(const std::vector<Node*>& nodes, Value* first_operand) {
  Writer writer(first_operand);
  for (const Node* node : nodes) writer.Add(*node);
  return writer.Finish();
}

}  // namespace preheat
