#include "prepare/passes/match.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/elements.h"
#include "kernels/common/tasks.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/views.h"
#include "prepare/graph/evaluate.h"

namespace preheat {

bool IsExclusive(const Value* value) {
  return value != nullptr && value->producer != nullptr &&
         ExclusiveProducer(value, *value->producer->kernel) != nullptr;
}

Node* FusableGemm(const Value* value) {
  if (Node* conv = ExclusiveProducer(value, kConv)) {
    return conv->attributes<ConvAttributes>().activation.op == UnaryOp::kIdentity ? conv : nullptr;
  }
  Node* matmul = ExclusiveProducer(value, kMatMul);
  return matmul != nullptr && matmul->attributes<MatMulAttributes>().activation.op == UnaryOp::kIdentity ? matmul
                                                                                                         : nullptr;
}

Value* UnaryOperand(const Value* value, UnaryOp op) {
  const Node* unary = Producer(value, kUnary);
  return unary != nullptr && unary->attributes<UnaryAttributes>().op == op ? unary->input(0) : nullptr;
}

Pair BinaryOperands(const Value* value, BinaryOp op) {
  const Node* binary = Producer(value, kBinary);
  if (binary == nullptr) return {};
  const auto attributes = binary->attributes<BinaryAttributes>();
  if (attributes.op != op || attributes.activation.op != UnaryOp::kIdentity) return {};
  return {binary->input(0), binary->input(1)};
}

std::array<Pair, 2> EitherOrder(const Value* value, BinaryOp op) {
  const auto [x, y] = BinaryOperands(value, op);
  return {Pair{x, y}, Pair{y, x}};
}

std::optional<std::vector<double>> Elements(const Value* constant) {
  constexpr int64_t kMaxElements = 4 << 20;
  if (constant == nullptr || !constant->constant || !IsReal(constant->type.dtype) ||
      constant->type.ElementCount() > kMaxElements) {
    return std::nullopt;
  }
  const Expected<Evaluated> evaluated = Evaluate(*constant);
  if (!evaluated.ok()) return std::nullopt;
  std::vector<double> elements(constant->type.ElementCount());
  CopyElements(evaluated->tensor, LocalTensor(TensorType::Of(DType::kF64, constant->type.shape()), elements.data()));
  return elements;
}

std::optional<double> Number(const Value* constant) {
  if (constant == nullptr || constant->type.ElementCount() != 1) return std::nullopt;
  if (constant->constant && constant->estimate && constant->estimate->exact) return constant->estimate->real;
  const std::optional<std::vector<double>> elements = Elements(constant);
  return elements ? std::optional(elements->front()) : std::nullopt;
}

bool IsFilledWith(const Value* value, double number) {
  if (const Node* broadcast = Producer(value, kBroadcast)) value = broadcast->input(0);
  const std::optional<std::vector<double>> elements = Elements(value);
  return elements && std::all_of(elements->begin(), elements->end(), [&](double x) { return x == number; });
}

bool IsFiniteConstant(const Value* value) {
  if (value == nullptr || !value->constant || !IsReal(value->type.dtype)) return false;
  const Expected<Evaluated> evaluated = Evaluate(*value);
  if (!evaluated.ok()) return false;
  bool is_finite = true;
  ForEachValue<double>(evaluated->tensor, [&](double x) { is_finite &= std::isfinite(x); });
  return is_finite;
}

WithNumber NumberOperand(const Value* value, BinaryOp op) {
  const auto [x, y] = BinaryOperands(value, op);
  if (const std::optional<double> number = Number(y)) return {x, *number};
  const std::optional<double> first = op == BinaryOp::kAdd || op == BinaryOp::kMultiply ? Number(x) : std::nullopt;
  return first ? WithNumber{y, *first} : WithNumber{};
}

WithNumber Scaling(const Value* value) {
  if (value == nullptr || !IsFloat(value->type.dtype)) return {};
  const WithNumber quotient = NumberOperand(value, BinaryOp::kDivide);
  return quotient.x != nullptr && quotient.number != 0 ? WithNumber{quotient.x, 1 / quotient.number}
                                                       : NumberOperand(value, BinaryOp::kMultiply);
}

Axes AxesOf(const Node& permute) {
  const IntList axes = permute.attributes<PermuteAttributes>().axes;
  return {axes.items, axes.items + axes.count};
}

Axes Inverse(const Axes& axes) {
  Axes inverse(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) inverse[axes[i]] = static_cast<int64_t>(i);
  return inverse;
}

bool OnlyReshapes(SizeFacts& sizes, const Node& node) {
  if (node.Is(kSelect)) {
    const auto select = node.attributes<SelectAttributes>();
    return node.dynamic_words.empty() && (select.index == 0 || select.index == -1) &&
           sizes.Of(node.input(0), select.axis).Is(1);
  }
  if (node.Is(kPermute)) {
    Axes axes = AxesOf(node);
    const auto is_unit = [&](int64_t axis) { return sizes.Of(node.input(0), axis).Is(1); };
    return std::is_sorted(axes.begin(), std::remove_if(axes.begin(), axes.end(), is_unit));
  }
  if (node.Is(kBroadcast)) {
    const TensorType& input = node.input(0)->type;
    return input.is_static() && node.dynamic_words.empty() && input.ElementCount() > 0 &&
           input.ElementCount() == node.output()->type.ElementCount();
  }
  return node.Is(kReshape) || node.Is(kUnsqueeze);
}

std::optional<Dims> ReshapeSizes(SizeFacts& sizes, const Node& node) {
  if (!OnlyReshapes(sizes, node)) return std::nullopt;
  Dims dims;
  if (node.Is(kReshape)) {
    const Dynamic<ReshapeAttributes> reshape(node);
    dims = reshape.Get(reshape.sizes);
  }
  const Sizes& result = sizes.Of(node.output());
  dims.resize(result.size());
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (!result[axis].known() && !node.Is(kReshape)) return std::nullopt;
    if (result[axis].known() && dims[axis].known()) dims[axis] = result[axis].factor;
  }
  return dims;
}

}  // namespace preheat
