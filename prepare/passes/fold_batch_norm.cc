#include "prepare/passes/fold_batch_norm.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "kernels/common/operands.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/views.h"
#include "prepare/graph/prefetched.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr int64_t kMaxCopiedBytes = 1 << 20;
constexpr int64_t kMaxSpreadElements = 1 << 14;

// Matches a node that adds, subtracts, multiplies or divides a tensor y by a constant.
struct Affine {
  explicit Affine(const Node& node) {
    if (!node.Is(kBinary) || !IsFloat(node.output()->type.dtype)) return;
    op = node.attributes<BinaryAttributes>().op;
    Pair operands = BinaryOperands(node.output(), op);
    if (operands[0] == nullptr || (!scales() && op != BinaryOp::kAdd && op != BinaryOp::kSubtract)) return;
    if (operands[0]->constant && (op == BinaryOp::kAdd || op == BinaryOp::kMultiply))
      std::swap(operands[0], operands[1]);
    if (!operands[1]->constant || operands[1]->type.dtype != operands[0]->type.dtype) return;
    y = operands[0];
    constant = operands[1];
  }

  bool scales() const { return op == BinaryOp::kMultiply || op == BinaryOp::kDivide; }

  // Whether the factors can go into the weights. An infinite one does not distribute over a sum, and a huge one could
  // make a weight overflow although the result is finite.
  bool Distributes() const {
    constexpr double kMaxFactor = 0x1p40;
    const std::optional<std::vector<double>> factors = Elements(constant);
    return factors && std::all_of(factors->begin(), factors->end(), [&](double factor) {
             return std::isfinite(factor) && std::fabs(op == BinaryOp::kMultiply ? factor : 1 / factor) <= kMaxFactor;
           });
  }

  // Whether a weight or bias can absorb another constant. A half type cannot, since it would be rounded once more.
  static bool CanAbsorb(const Value* operand) {
    return operand == nullptr || (operand->constant && !IsHalf(operand->type.dtype));
  }

  // Returns the new bias. `shaped` is the constant in the bias's shape.
  Value* Bias(Builder& b, Value* bias, Value* shaped) const {
    if (bias != nullptr) return Binary(b, op, bias, shaped);
    return scales() ? nullptr : op == BinaryOp::kAdd ? shaped : Unary(b, UnaryOp::kNegate, shaped);
  }

  BinaryOp op = BinaryOp::kAdd;
  Value* y = nullptr;
  Value* constant = nullptr;
};

// Broadcasts the constant over the last axes of y, which must be static and hold `count` elements, and reshapes it to
// `sizes`. Returns null if the constant varies along an earlier axis.
Value* OverLastAxes(Rewriter& b, const Affine& affine, const Dims& sizes, int64_t count) {
  const Sizes& shape = b.sizes.Of(affine.y);
  const TensorType& constant = affine.constant->type;
  Dims spread(std::max<size_t>(shape.size(), constant.rank), 1);
  int64_t covered = 1;
  for (size_t i = 1; i <= shape.size() && covered < count && shape[shape.size() - i].known(); ++i) {
    spread[spread.size() - i] = shape[shape.size() - i].factor;
    covered = SaturatingMultiply(covered, shape[shape.size() - i].factor);
  }
  for (int i = 1; i <= constant.rank; ++i) {
    if (constant.size(-i) != 1 && !spread[spread.size() - i].Is(constant.size(-i))) return nullptr;
  }
  if (covered != count) return nullptr;
  Value* full = constant.ElementCount() == count ? affine.constant : Broadcast(b, affine.constant, spread);
  return Reshape(b, full, sizes);
}

using Steps = std::vector<std::pair<BinaryOp, const Value*>>;
using Weights = std::unordered_set<const Value*>;

// Lists the constant factors and addends that follow a conv or matmul, in order.
Steps StepsAfter(const Node& gemm) {
  Steps steps;
  for (const Value* y = gemm.output(); IsExclusive(y); y = y->users[0]->output()) {
    const Affine affine(*y->users[0]);
    if (affine.y == y) {
      steps.emplace_back(affine.op, affine.constant);
    } else if (!y->users[0]->Is(kReshape)) {
      break;
    }
  }
  return steps;
}

// Finds the large weights that are shared by convs or matmuls with different factors or addends after them. Folding
// would put a copy for each into the Plan, even for a mere bias, since that is packed with the weights.
Weights ConflictingWeights(const Method& method) {
  std::unordered_map<const Value*, Steps> first_steps;
  Weights conflicting;
  for (const Node* node : Prefetched(Walk(*method.body))) {
    const Value* weight = node->Is(kConv) || node->Is(kMatMul) ? node->input(gemm_input::kWeight) : nullptr;
    if (weight == nullptr || !weight->constant || weight->type.ByteSize() <= kMaxCopiedBytes) continue;
    const Steps steps = StepsAfter(*node);
    if (first_steps.emplace(weight, steps).first->second != steps) conflicting.insert(weight);
  }
  return conflicting;
}

Value* IntoGemm(Rewriter& b, Node& node, const Weights& conflicting) {
  const Affine affine(node);
  const Node* reshape = ExclusiveProducer(affine.y, kReshape);
  const Node* gemm = FusableGemm(reshape != nullptr ? reshape->input(0) : affine.y);
  if (gemm == nullptr || !Affine::CanAbsorb(gemm->input(gemm_input::kBias))) return nullptr;
  Value* weight = gemm->input(gemm_input::kWeight);
  if (conflicting.count(weight) != 0) return nullptr;
  if (affine.scales() && (!Affine::CanAbsorb(weight) || gemm->input(gemm_input::kResidual) != nullptr)) return nullptr;
  const Size channels = b.sizes.Of(gemm->output(), -1);
  Value* vector = channels.known() ? OverLastAxes(b, affine, {channels.factor}, channels.factor) : nullptr;
  if (vector == nullptr || (affine.scales() && !affine.Distributes())) return nullptr;

  if (affine.scales()) {
    Dims for_each_filter(weight->type.rank, 1);
    for_each_filter[0] = channels.factor;
    weight = Binary(b, affine.op, weight, gemm->Is(kConv) ? Reshape(b, vector, for_each_filter) : vector);
  }
  Value* bias = affine.Bias(b, gemm->input(gemm_input::kBias), vector);
  Value* result = b.AddLike(*gemm, {gemm->input(0), weight, bias, gemm->input(gemm_input::kResidual)})[0];
  if (reshape != nullptr) result = b.AddLike(*reshape, {result})[0];
  return RaiseRank(b, result, node.output()->type.rank);
}

Value* IntoNormalize(Rewriter& b, Node& node) {
  const Affine affine(node);
  const Node* normalize = ExclusiveProducer(affine.y, kNormalize);
  if (normalize == nullptr) return nullptr;
  Value* scale = normalize->input(1);
  Value* bias = normalize->input(2);
  if (!Affine::CanAbsorb(bias) || (affine.scales() && !Affine::CanAbsorb(scale))) return nullptr;
  if (affine.scales() && (!affine.Distributes() || (scale == nullptr && affine.op == BinaryOp::kDivide)))
    return nullptr;

  // A row's length may be known only as a bound. If the constant has that length, the shape rule checks it.
  const TensorType& type = affine.y->type;
  const int64_t first_axis = normalize->attributes<NormalizeAttributes>().first_axis;
  const Span<const int64_t> row = type.shape().subspan(first_axis, type.rank - first_axis);
  Value* shaped = SameShape(row, affine.constant->type.shape())
                      ? affine.constant
                      : OverLastAxes(b, affine, DimsOf(row), TensorType::Of(type.dtype, row).ElementCount());
  if (shaped == nullptr) return nullptr;
  if (affine.scales()) scale = scale != nullptr ? Binary(b, affine.op, scale, shaped) : shaped;
  bias = affine.Bias(b, bias, shaped);

  // A row may be a whole image, and broadcasting a small constant to that size would bloat the Plan.
  const auto elements = [](const Value* x) { return x != nullptr ? x->type.ElementCount() : 0; };
  const int64_t max_elements = std::max(
      {kMaxSpreadElements, elements(affine.constant), elements(normalize->input(1)), elements(normalize->input(2))});
  if (std::max(elements(scale), elements(bias)) > max_elements) return nullptr;
  return b.AddLike(*normalize, {normalize->input(0), scale, bias})[0];
}

}  // namespace

Error FoldBatchNorm(Graph& graph, Method& method) {
  if (!graph.MayHave({&kBinary}) || !graph.MayHave({&kConv, &kMatMul, &kNormalize})) return {};
  const Weights conflicting = ConflictingWeights(method);
  const auto into_gemm = [&](Rewriter& b, Node& node) { return IntoGemm(b, node, conflicting); };
  return ApplyRules(graph, method, {}, {into_gemm, IntoNormalize});
}

}  // namespace preheat
