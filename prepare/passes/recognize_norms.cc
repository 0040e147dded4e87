#include "prepare/passes/recognize_norms.h"

#include <cmath>

#include "kernels/portable/normalize.h"
#include "kernels/portable/softmax.h"
#include "kernels/portable/where.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

// Matches value = op(x), reduced over `axes` with keep_axes. If there is no match, x is null.
struct Reduction {
  Reduction(const Value* value, ReduceOp op) {
    const Node* node = Producer(value, kReduce);
    if (node == nullptr) return;
    const auto reduce = node->attributes<ReduceAttributes>();
    if (reduce.op != op || reduce.keep_axes == 0 || reduce.correction != 0 || reduce.axes == 0) return;
    x = node->input(0);
    axes = reduce.axes;
  }

  Value* x = nullptr;
  int64_t axes = 0;
};

// Returns x if value = x * x, and otherwise null.
Value* SquareOperand(const Value* value) {
  if (Value* x = UnaryOperand(value, UnaryOp::kSquare)) return x;
  if (const auto [x, power] = NumberOperand(value, BinaryOp::kPower); power == 2) return x;
  const auto [x, y] = BinaryOperands(value, BinaryOp::kMultiply);
  return x == y ? x : nullptr;
}

// Returns x if value = 1 / sqrt(x), and otherwise null.
Value* InverseRootOperand(const Value* value) {
  if (Value* x = UnaryOperand(value, UnaryOp::kRsqrt)) return x;
  if (const auto [x, power] = NumberOperand(value, BinaryOp::kPower); power == -0.5) return x;
  const auto [one, root] = BinaryOperands(value, BinaryOp::kDivide);
  return UnaryOperand(Number(one) == 1 ? root : UnaryOperand(value, UnaryOp::kReciprocal), UnaryOp::kSqrt);
}

// Returns x if value = x - mean(x) over these axes, and otherwise null.
Value* CenteredOperand(const Value* value, int64_t axes) {
  const auto [x, subtrahend] = BinaryOperands(value, BinaryOp::kSubtract);
  const Reduction mean(subtrahend, ReduceOp::kMean);
  return mean.x == x && mean.axes == axes ? x : nullptr;
}

// Adds a normalize over any axes, between permutes that move those axes to the end and back.
Value* Normalize(Builder& b, Value* x, int64_t axes, double epsilon, bool rms) {
  Axes order;
  NormalizeAttributes normalize{0, epsilon, rms ? 1 : 0};
  for (const int64_t reduced : {0, 1}) {
    normalize.first_axis = static_cast<int64_t>(order.size());
    for (int axis = 0; axis < x->type.rank; ++axis) {
      if ((axes >> axis & 1) == reduced) order.push_back(axis);
    }
  }
  return Permute(b, b.Add(kNormalize, {Permute(b, x, order)}, normalize), Inverse(order));
}

// Returns a normalize node that equals y / sqrt(radicand), or null if that is no layer norm or RMS norm.
Value* AsNorm(Builder& b, Value* y, const Value* radicand) {
  const auto [spread, epsilon] = NumberOperand(radicand, BinaryOp::kAdd);
  if (spread == nullptr || std::isnan(epsilon) || epsilon < 0) return nullptr;
  if (const Reduction variance(spread, ReduceOp::kVariance); variance.x != nullptr) {
    const bool centered = CenteredOperand(y, variance.axes) == variance.x;
    return centered ? Normalize(b, variance.x, variance.axes, epsilon, false) : nullptr;
  }
  const Reduction mean(spread, ReduceOp::kMean);
  if (SquareOperand(mean.x) != y) return nullptr;
  Value* x = CenteredOperand(y, mean.axes);
  return Normalize(b, x != nullptr ? x : y, mean.axes, epsilon, x == nullptr);
}

// Half types are declined, since their squares overflow so early that the formula is another function.
Value* RecognizeNorm(Rewriter& b, Node& node) {
  if (!node.Is(kBinary) || !IsFloat(node.output()->type.dtype) || IsHalf(node.output()->type.dtype)) return nullptr;
  for (const auto& [y, factor] : EitherOrder(node.output(), BinaryOp::kMultiply)) {
    if (Value* norm = AsNorm(b, y, InverseRootOperand(factor))) return norm;
  }
  const auto [y, divisor] = BinaryOperands(node.output(), BinaryOp::kDivide);
  return AsNorm(b, y, UnaryOperand(divisor, UnaryOp::kSqrt));
}

bool ComparesWithMasked(const Value* value, BinaryOp op, const Value* x) {
  const WithNumber comparison = NumberOperand(value, op);
  return comparison.x == x && comparison.number == -INFINITY;
}

// Whether `condition` is all(x == -inf) along this axis.
bool FindsMaskedRows(const Value* condition, const Value* x, int64_t axis) {
  if (const Reduction all(condition, ReduceOp::kMinimum); all.axes == int64_t{1} << axis) {
    return ComparesWithMasked(all.x, BinaryOp::kEqual, x);
  }
  const Reduction any(UnaryOperand(condition, UnaryOp::kBitwiseNot), ReduceOp::kMaximum);
  return any.axes == int64_t{1} << axis &&
         (ComparesWithMasked(any.x, BinaryOp::kNotEqual, x) ||
          ComparesWithMasked(UnaryOperand(any.x, UnaryOp::kBitwiseNot), BinaryOp::kEqual, x));
}

Value* RecognizeSafeSoftmax(Rewriter& b, Node& node) {
  const Node* softmax = node.Is(kWhere) ? Producer(node.input(2), kSoftmax) : nullptr;
  if (softmax == nullptr) return nullptr;
  auto attributes = softmax->attributes<SoftmaxAttributes>();
  if (!FindsMaskedRows(node.input(0), softmax->input(0), attributes.axis) ||
      b.sizes.Of(node.output()) != b.sizes.Of(softmax->output()) || !IsFilledWith(node.input(1), 0)) {
    return nullptr;
  }
  attributes.zero_masked_rows = 1;
  return b.Add(kSoftmax, {softmax->input(0)}, attributes);
}

}  // namespace

Error RecognizeNorms(Graph& graph, Method& method) {
  if (!graph.MayHave({&kReduce})) return {};
  return ApplyRules(graph, method, {RecognizeNorm, RecognizeSafeSoftmax});
}

}  // namespace preheat
