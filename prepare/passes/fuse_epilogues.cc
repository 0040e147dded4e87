#include "prepare/passes/fuse_epilogues.h"

#include "kernels/common/operands.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/views.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr size_t kMaxViews = 4;

// Whether y can be the residual of the conv or matmul that computes the other operand of `sum`. Dynamic sizes with
// equal bounds are taken to be equal, as the exporter has assumed. The shape rule refuses a call in which they are not.
bool FitsAsResidual(Rewriter& b, Value* gemm, Value* y, const Value& sum) {
  const Node* node = FusableGemm(gemm);
  if (node == nullptr || node->input(gemm_input::kResidual) != nullptr ||
      !SameShape(gemm->type.shape(), sum.type.shape()))
    return false;
  for (int axis = -y->type.rank; axis < 0; ++axis) {
    const Size size = b.sizes.Of(y, axis);
    const Size own = b.sizes.Of(gemm, axis);
    if (size.known() && !size.Is(1) && size != own) return false;
  }
  return true;
}

// Returns the later of two values that are computed before `node` in its region. If both are far back, it returns x.
Value* Later(const Node& node, Value* x, Value* y) {
  constexpr int kMaxDistance = 64;
  const Node* earlier = node.previous;
  for (int i = 0; i < kMaxDistance && earlier != x->producer && earlier != y->producer; ++i)
    earlier = earlier->previous;
  return earlier == y->producer ? y : x;
}

Value* AddResidual(Rewriter& b, Node& node) {
  auto [x, y] = BinaryOperands(node.output(), BinaryOp::kAdd);
  if (x == nullptr) return nullptr;
  const bool first_fits = FitsAsResidual(b, x, y, *node.output());
  const bool second_fits = FitsAsResidual(b, y, x, *node.output());
  if (!first_fits && !second_fits) return nullptr;
  if (second_fits && (!first_fits || Later(node, x, y) == y)) std::swap(x, y);
  const Node& gemm = *x->producer;
  return b.AddLike(gemm, {gemm.input(0), gemm.input(gemm_input::kWeight), gemm.input(gemm_input::kBias), y})[0];
}

template <typename Attributes>
Value* WithActivation(Builder& b, const Node& node, const UnaryAttributes& activation) {
  Dynamic<Attributes> attributes(node);
  if (attributes.activation.op != UnaryOp::kIdentity) return nullptr;
  attributes.activation = activation;
  b.SetOrigin(node.origin);
  return b.Add(*node.kernel, Values(node.inputs.data(), node.inputs.data() + node.operand_count()), attributes);
}

Value* AddActivation(Rewriter& b, Node& node) {
  if (!node.Is(kUnary) || !IsFloat(node.output()->type.dtype)) return nullptr;
  const auto activation = node.attributes<UnaryAttributes>();
  if (activation.op > UnaryOp::kElu && activation.op != UnaryOp::kMish)
    return nullptr;  // The others are no activations.

  std::vector<const Node*> views;
  const Value* x = node.input(0);
  for (; IsExclusive(x) && views.size() < kMaxViews; x = x->producer->input(0)) {
    if (!x->producer->Is(kPermute) && !OnlyReshapes(b.sizes, *x->producer)) break;
    views.push_back(x->producer);
  }
  if (!IsExclusive(x)) return nullptr;
  const Node& producer = *x->producer;
  Value* result = producer.Is(kConv)     ? WithActivation<ConvAttributes>(b, producer, activation)
                  : producer.Is(kMatMul) ? WithActivation<MatMulAttributes>(b, producer, activation)
                  : producer.Is(kBinary) ? WithActivation<BinaryAttributes>(b, producer, activation)
                                         : nullptr;
  for (; result != nullptr && !views.empty(); views.pop_back()) result = b.AddLike(*views.back(), {result})[0];
  return result;
}

}  // namespace

Error FuseResidual(Graph& graph, Method& method) {
  if (!graph.MayHave({&kBinary}) || !graph.MayHave({&kConv, &kMatMul})) return {};
  return ApplyRules(graph, method, {AddResidual});
}

Error FuseActivation(Graph& graph, Method& method) {
  if (!graph.MayHave({&kUnary})) return {};
  return ApplyRules(graph, method, {AddActivation});
}

}  // namespace preheat
