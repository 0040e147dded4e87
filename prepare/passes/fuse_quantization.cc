#include "prepare/passes/fuse_quantization.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/portable/concat.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_conv.h"
#include "kernels/portable/quantized_elementwise.h"
#include "kernels/portable/quantized_pool.h"
#include "prepare/graph/ops.h"
#include "prepare/graph/prefetched.h"
#include "prepare/passes/int8_formula.h"
#include "prepare/passes/int8_gemm.h"
#include "prepare/passes/remove_dead_code.h"

namespace preheat {
namespace {

constexpr size_t kMaxViews = 32;

// Makes the nodes that read only the shape of `from` read that of `to`, which has the same shape.
void MoveShapeReaders(const Value& from, Value* to) {
  for (Node* user : PooledVector<Node*>(from.users)) {
    if (user->kernel->reads_only_shapes && user->input(0) == &from) Graph::SetInput(*user, 0, to);
  }
}

// Whether a computed value's elements are read once, in its producer's region.
bool HasOneReader(const Value& value) {
  int64_t readers = 0;
  for (const Node* user : value.users) {
    if (user->kernel->reads_only_shapes) continue;
    if (user->parent != value.producer->parent || ++readers > 1) return false;
  }
  return readers == 1;
}

template <typename Attributes, typename Range>
bool ClampResult(Node& node, const Requantization& to, const Range& range_of) {
  auto attributes = node.attributes<Attributes>();
  auto& range = range_of(attributes);
  range.min = std::clamp(range.min, to.min, to.max);
  range.max = std::clamp(range.max, to.min, to.max);
  const Words<Attributes> words(attributes);
  node.attribute_words.assign(words.data(), words.data() + words.size());
  return true;
}

// Narrows the output range of the node that computes `numbers`, if it has one and nothing else reads its result.
bool ClampAtProducer(Value* numbers, const Requantization& to) {
  Values changed;
  for (Value* value = numbers;; value = value->producer->input(0)) {
    if (value->constant || value->producer == nullptr || !HasOneReader(*value) || changed.size() > kMaxViews) {
      return false;
    }
    changed.push_back(value);
    if (!MovesElements(*value->producer)) break;
  }
  Node& node = *changed.back()->producer;
  const auto itself = [](auto& attributes) -> auto& { return attributes; };
  const auto result = [](auto& attributes) -> auto& { return attributes.result; };
  const bool clamped = node.dynamic_words.empty() &&
                       ((node.Is(kQuantize) && ClampResult<QuantizeAttributes>(node, to, itself)) ||
                        (node.Is(kQuantizedConv) && ClampResult<QuantizedConvAttributes>(node, to, result)) ||
                        (node.Is(kQuantizedBinary) && ClampResult<QuantizedBinaryAttributes>(node, to, result)) ||
                        (node.Is(kQuantizedPool) && ClampResult<QuantizedPoolAttributes>(node, to, result)));
  for (Value* value : clamped ? changed : Values()) value->source = -1;
  return clamped;
}

// view(dequantize(q)) -> dequantize(view(q))
void SinkDequantize(Graph& graph, Node& view) {
  const Node* dequantize = Producer(view.input(0), kDequantize);
  if (dequantize == nullptr || AsConstant(graph, dequantize->input(0)) != nullptr) return;
  const std::optional<Int8Encoding> encoding = EncodingOf(graph, *dequantize);
  if (!encoding) return;
  Builder b(graph, view);
  Value* moved = b.AddLike(view, {dequantize->input(0)})[0];
  if (!b.ok() || !TakeBounds(*moved, *view.output())) return;
  Value* real = b.AddLike(*dequantize, EncodedOperands(b, moved, *encoding))[0];
  if (!b.ok()) return;
  Graph::Replace(*view.output(), *real);
  Graph::EraseIfUnused(view);
}

// Rewrites one quantize node together with the node that computes its input. Each rule gives the new result, or null
// if it does not apply and has added nothing.
class Fusion {
 public:
  Fusion(Graph& graph, Node& quantize, const Int8Encoding& encoding, std::vector<Node*>& pending)
      : graph_(graph),
        quantize_(quantize),
        real_(*quantize.input(0)),
        node_(*real_.producer),
        scale_(encoding.scale),
        result_{encoding.zero_point, quantize.attributes<QuantizeAttributes>().min,
                quantize.attributes<QuantizeAttributes>().max},
        pending_(pending),
        b_(graph, IsOnlyReader() ? node_ : quantize) {}

  void Run() {
    const bool is_exclusive = IsOnlyReader();
    Value* result = DropRoundTrip();
    if (result == nullptr && is_exclusive) result = FuseWithProducer();
    if (result == nullptr) result = FuseAsTable();
    if (result == nullptr || !b_.ok()) return;
    if (result->users.empty() && !TakeBounds(*result, real_)) return;
    Graph::Replace(*quantize_.output(), *result);
    if (is_exclusive) MoveShapeReaders(real_, result);
    Graph::EraseIfUnused(quantize_);
    pending_.insert(pending_.end(), added_.begin(), added_.end());
  }

 private:
  // Whether the quantize node is the only reader of its float input.
  bool IsOnlyReader() const { return node_.outputs.size() == 1 && HasOneReader(real_); }

  Value* Quantized(Value* real, const Requantization& to) {
    Value* numbers = b_.Add(kQuantize, EncodedOperands(b_, real, {scale_, to.zero_point}),
                            QuantizeAttributes{DType::kI8, to.min, to.max, 0});
    if (b_.ok()) added_.push_back(numbers->producer);
    return numbers;
  }

  // quantize(dequantize(x)) -> x if both use the same scale and zero point. A narrower range moves to x's producer.
  Value* DropRoundTrip() const {
    const std::optional<Int8Source> x = SourceOf(graph_, &real_);
    if (!x || !(x->encoding == Int8Encoding{scale_, result_.zero_point})) return nullptr;
    if (result_.min == INT8_MIN && result_.max == INT8_MAX) return x->numbers;
    return IsOnlyReader() && ClampAtProducer(x->numbers, result_) ? x->numbers : nullptr;
  }

  Value* FuseAsTable() {
    const Int8Formula formula(graph_, &real_);
    if (!formula.is_valid() || AsConstant(graph_, formula.x()) != nullptr) return nullptr;
    Value* table = Quantized(formula.Tabulate(b_), result_);
    added_.clear();
    return b_.Add(kLookUp, {formula.x(), table});
  }

  Value* FuseWithProducer() {
    if (node_.Is(kReshape) || node_.Is(kPermute) || node_.Is(kUnsqueeze)) {
      return b_.AddLike(node_, {Quantized(node_.input(0), result_)})[0];
    }
    if (node_.Is(kConv) || node_.Is(kMatMul)) return AddQuantizedGemm(b_, node_, scale_, result_);
    if (node_.Is(kConcat) || node_.Is(kPad)) return FuseConcatOrPad();
    if (!node_.dynamic_words.empty()) return nullptr;
    if (node_.Is(kUnary)) return FuseClamp();
    if (node_.Is(kBinary)) return FuseBinary();
    if (node_.Is(kPool)) return FusePool();
    return node_.Is(kReduce) ? FuseMean() : nullptr;
  }

  // quantize(clamp(x)) -> quantize(x) with a narrower range, which is right because quantizing is monotonic.
  Value* FuseClamp() {
    const auto clamp = node_.attributes<UnaryAttributes>();
    if (clamp.op != UnaryOp::kClamp || !(clamp.alpha <= clamp.beta)) return nullptr;
    const auto bound = [&](double real) {
      const auto finite = static_cast<float>(std::clamp(real, -0x1p64, 0x1p64));
      return Requantizer(result_)(finite * (1 / scale_));
    };
    return Quantized(node_.input(0), {result_.zero_point, bound(clamp.alpha), bound(clamp.beta)});
  }

  // Quantizes the operands of a concat or pad instead of its result. A pad takes any floats, so a conv can absorb it.
  Value* FuseConcatOrPad() {
    Values parts(node_.inputs.begin(), node_.inputs.begin() + static_cast<ptrdiff_t>(node_.operand_count()));
    const auto has_source = [&](Value* part) { return SourceOf(graph_, part).has_value(); };
    if (node_.Is(kPad)) {
      parts = {node_.input(0), node_.input(1) != nullptr ? node_.input(1) : b_.Real(0, DType::kF32)};
    } else if (!std::all_of(parts.begin(), parts.end(), has_source)) {
      return nullptr;
    }
    for (Value*& part : parts) part = Quantized(part, result_);
    return b_.AddLike(node_, parts)[0];
  }

  Value* FuseBinary() {
    const auto binary = node_.attributes<BinaryAttributes>();
    const std::optional<Int8Source> a = SourceOf(graph_, node_.input(0));
    const std::optional<Int8Source> b = SourceOf(graph_, node_.input(1));
    if (!a || !b || binary.activation.op != UnaryOp::kIdentity) return nullptr;
    QuantizedBinaryAttributes attributes{QuantizedBinaryOp::kAdd,    a->encoding.zero_point,
                                         a->encoding.scale / scale_, b->encoding.zero_point,
                                         b->encoding.scale / scale_, result_};
    if (binary.op == BinaryOp::kSubtract) {
      attributes.op = QuantizedBinaryOp::kSubtract;
    } else if (binary.op == BinaryOp::kMultiply) {
      attributes.op = QuantizedBinaryOp::kMultiply;
      attributes.b_multiplier = b->encoding.scale;
    } else if (binary.op != BinaryOp::kAdd) {
      return nullptr;
    }
    return b_.Add(kQuantizedBinary, {a->numbers, b->numbers}, attributes);
  }

  Value* AddPool(Value* numbers, const Int8Encoding& encoding, const PoolAttributes& pool) {
    return b_.Add(kQuantizedPool, {numbers},
                  QuantizedPoolAttributes{pool, encoding.zero_point, encoding.scale / scale_, result_});
  }

  Value* FusePool() {
    const std::optional<Int8Source> x = SourceOf(graph_, node_.input(0));
    return x ? AddPool(x->numbers, x->encoding, node_.attributes<PoolAttributes>()) : nullptr;
  }

  // A mean that keeps two axes becomes an average pool over the others.
  Value* FuseMean() {
    const auto reduce = node_.attributes<ReduceAttributes>();
    const std::optional<Int8Source> x = SourceOf(graph_, node_.input(0));
    if (!x || reduce.op != ReduceOp::kMean || x->numbers->type.ElementCount() == 0) return nullptr;
    Axes kept;
    Axes reduced;
    for (int axis = 0; axis < x->numbers->type.rank; ++axis) {
      ((reduce.axes >> axis & 1) != 0 ? reduced : kept).push_back(axis);
    }
    if (kept.size() != 2 || reduced.empty() || reduced.size() > kMaxSpatialRank) return nullptr;
    PoolAttributes pool{};
    pool.op = PoolOp::kAverage;
    pool.adaptive = 1;
    std::fill_n(pool.size, reduced.size(), 1);
    Axes order = reduced;
    order.insert(order.begin(), kept[0]);
    order.push_back(kept[1]);
    Value* means = AddPool(Permute(b_, x->numbers, order), x->encoding, pool);
    Dims sizes;
    for (int axis = 0; axis < x->numbers->type.rank; ++axis) {
      const bool is_kept = axis == kept[0] || axis == kept[1];
      if (is_kept || reduce.keep_axes != 0) sizes.push_back(is_kept ? SizeOf(b_, x->numbers, axis) : 1);
    }
    return Reshape(b_, means, sizes);
  }

  Graph& graph_;
  Node& quantize_;
  Value& real_;
  Node& node_;
  float scale_;
  Requantization result_;
  std::vector<Node*>& pending_;
  Builder b_;
  std::vector<Node*> added_;  // The new quantize nodes, which may be fused in turn.
};

}  // namespace

Error FuseQuantization(Graph& graph, Method& method) {
  if (!graph.MayHave({&kQuantize, &kDequantize})) return {};
  std::vector<Node*> pending;
  for (Node* node : Prefetched(Walk(*method.body))) {
    if (node->parent == nullptr) continue;
    if (MovesElements(*node)) SinkDequantize(graph, *node);
    if (node->kernel->reads_only_shapes) {
      if (const std::optional<Int8Source> x = SourceOf(graph, node->input(0))) Graph::SetInput(*node, 0, x->numbers);
    }
    if (node->Is(kQuantize)) pending.push_back(node);
    while (!pending.empty()) {
      Node& quantize = *pending.back();
      pending.pop_back();
      if (quantize.parent == nullptr || quantize.input(0)->producer == nullptr) continue;
      const std::optional<Int8Encoding> encoding = EncodingOf(graph, quantize);
      if (encoding && AsConstant(graph, quantize.input(0)) == nullptr)
        Fusion(graph, quantize, *encoding, pending).Run();
    }
  }
  return RemoveDeadCode(graph, method);
}

}  // namespace preheat
