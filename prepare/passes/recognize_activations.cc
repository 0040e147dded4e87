#include "prepare/passes/recognize_activations.h"

#include <algorithm>
#include <cmath>

#include "kernels/portable/where.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr int kMaxFormulaDepth = 6;
constexpr double kInverseRootOfTwo = 0.7071067811865475244;
constexpr double kRootOfTwoOverPi = 0.7978845608028653559;
constexpr double kCubicTerm = 0.044715;

// The coefficients of 1, x, x^2 and x^3. Comparing them matches a formula however it orders its terms and factors.
using Cubic = std::array<double, 4>;

std::optional<Cubic> Multiply(const std::optional<Cubic>& p, const std::optional<Cubic>& q) {
  if (!p || !q) return std::nullopt;
  Cubic product = {};
  for (size_t i = 0; i < p->size(); ++i) {
    for (size_t k = 0; k < q->size(); ++k) {
      const double term = (*p)[i] * (*q)[k];
      if (term == 0) continue;
      if (i + k >= product.size()) return std::nullopt;
      product[i + k] += term;
    }
  }
  return product;
}

// Returns `value` as a polynomial in x, if it is one. Negative coefficients are declined, so no terms can cancel.
std::optional<Cubic> AsCubic(const Value* value, const Value* x, int depth = kMaxFormulaDepth) {
  if (value == x) return Cubic{0, 1};
  if (const std::optional<double> number = Number(value))
    return *number > 0 ? std::optional(Cubic{*number}) : std::nullopt;
  if (value == nullptr || depth == 0) return std::nullopt;
  const auto cubic = [&](const Value* operand) { return AsCubic(operand, x, depth - 1); };
  if (const auto [base, factor] = Scaling(value); factor > 0) return Multiply(cubic(base), Cubic{factor});
  if (const Value* base = UnaryOperand(value, UnaryOp::kSquare)) return Multiply(cubic(base), cubic(base));
  if (const auto [base, power] = NumberOperand(value, BinaryOp::kPower); power == 3) {
    return Multiply(cubic(base), Multiply(cubic(base), cubic(base)));
  }
  if (const auto [p, q] = BinaryOperands(value, BinaryOp::kMultiply); p != nullptr) return Multiply(cubic(p), cubic(q));
  const auto [p, q] = BinaryOperands(value, BinaryOp::kAdd);
  std::optional<Cubic> sum = cubic(p);
  const std::optional<Cubic> other = cubic(q);
  if (!sum || !other) return std::nullopt;
  for (size_t i = 0; i < sum->size(); ++i) (*sum)[i] += (*other)[i];
  return sum;
}

// Whether two coefficients are equal, apart from the rounding of the file's constants to x's dtype.
bool Near(double actual, double expected, const Value& x) {
  return std::fabs(actual - expected) <= expected * (x.type.dtype == DType::kF64 ? 1e-15 : 5e-7);
}

bool IsCubic(const Value* value, const Value* x, const Cubic& expected) {
  const std::optional<Cubic> actual = AsCubic(value, x);
  const auto near = [&](double a, double b) { return Near(a, b, *x); };
  return actual && std::equal(actual->begin(), actual->end(), expected.begin(), near);
}

// Splits a product into a constant number and its tensor factors.
struct Factors {
  explicit Factors(Value* product) { Split(product, kMaxFormulaDepth); }

  void Split(Value* value, int depth) {
    const bool inner = depth < kMaxFormulaDepth;
    const auto [base, factor] = Scaling(value);
    const auto [p, q] = BinaryOperands(value, BinaryOp::kMultiply);
    if (depth == 0 || (inner && !IsExclusive(value)) || (base == nullptr && p == nullptr)) {
      tensors.push_back(value);
    } else if (base != nullptr) {
      number *= factor;
      Split(base, depth - 1);
    } else {
      Split(p, depth - 1);
      Split(q, depth - 1);
    }
  }

  double number = 1;
  Values tensors;
};

// Returns x if value = clamp(x + 3, 0, 6), and otherwise null.
Value* HardGateOperand(const Value* value) {
  const auto [x, shift] = NumberOperand(UnaryOperand(value, UnaryOp::kClamp), BinaryOp::kAdd);
  if (shift != 3) return nullptr;
  const auto clamp = value->producer->attributes<UnaryAttributes>();
  return clamp.alpha == 0 && clamp.beta == 6 ? x : nullptr;
}

// Returns x if value = log1p(exp(x)), and otherwise null.
Value* PlainSoftplusOperand(const Value* value) {
  return UnaryOperand(UnaryOperand(value, UnaryOp::kLog1p), UnaryOp::kExp);
}

// Returns the activation function of x that equals number * x * gate, or kIdentity if there is none.
UnaryOp GatedActivation(double number, const Value* x, const Value* gate) {
  if (Near(number, 1, *x) && UnaryOperand(gate, UnaryOp::kSigmoid) == x) return UnaryOp::kSilu;
  if (Near(number, 1, *x) && UnaryOperand(gate, UnaryOp::kHardSigmoid) == x) return UnaryOp::kHardSwish;
  if (Near(number, 1.0 / 6, *x) && HardGateOperand(gate) == x) return UnaryOp::kHardSwish;
  // Under tanh, an overflow of the plain softplus does no harm.
  const Value* softplus = UnaryOperand(gate, UnaryOp::kTanh);
  if (Near(number, 1, *x) && (UnaryOperand(softplus, UnaryOp::kSoftplus) == x || PlainSoftplusOperand(softplus) == x)) {
    return UnaryOp::kMish;
  }
  const auto [curve, shift] = NumberOperand(gate, BinaryOp::kAdd);
  if (!Near(number, 0.5, *x) || shift != 1) return UnaryOp::kIdentity;
  if (IsCubic(UnaryOperand(curve, UnaryOp::kErf), x, {0, kInverseRootOfTwo})) return UnaryOp::kGelu;
  const Cubic inner = {0, kRootOfTwoOverPi, 0, kRootOfTwoOverPi * kCubicTerm};
  return IsCubic(UnaryOperand(curve, UnaryOp::kTanh), x, inner) ? UnaryOp::kGeluTanh : UnaryOp::kIdentity;
}

Value* Recognize(Rewriter& b, Node& node) {
  if (!node.Is(kBinary) || !IsFloat(node.output()->type.dtype)) return nullptr;
  const auto [number, tensors] = Factors(node.output());
  if (tensors.size() == 1 && IsExclusive(tensors[0]) && Near(number, 1.0 / 6, *node.output())) {
    Value* x = HardGateOperand(tensors[0]);
    return x != nullptr ? Unary(b, UnaryOp::kHardSigmoid, x) : nullptr;
  }
  for (size_t i = 0; i < 2 && tensors.size() == 2; ++i) {
    const UnaryOp op =
        IsExclusive(tensors[1 - i]) ? GatedActivation(number, tensors[i], tensors[1 - i]) : UnaryOp::kIdentity;
    if (op != UnaryOp::kIdentity) return Unary(b, op, tensors[i]);
  }
  return nullptr;
}

// where(threshold < x, x, log1p(exp(x))) -> softplus(x), if the two choices round to the same number above the
// threshold. Without a threshold the formula overflows, which softplus does not.
Value* RecognizeSoftplus(Rewriter& b, Node& node) {
  if (!node.Is(kWhere)) return nullptr;
  const auto [threshold, x] = BinaryOperands(node.input(0), BinaryOp::kLess);
  if (x != node.input(1) || PlainSoftplusOperand(node.input(2)) != x) return nullptr;
  const bool is_exact = Number(threshold) >= (x->type.dtype == DType::kF64 ? 40 : 17) && Number(threshold) <= 80;
  return is_exact ? Unary(b, UnaryOp::kSoftplus, x) : nullptr;
}

}  // namespace

Error RecognizeActivations(Graph& graph, Method& method) {
  if (!graph.MayHave({&kUnary}) || !graph.MayHave({&kBinary})) return {};
  return ApplyRules(graph, method, {Recognize, RecognizeSoftplus});
}

}  // namespace preheat
