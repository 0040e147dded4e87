#include "prepare/passes/fuse_attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/operands.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/softmax.h"
#include "kernels/portable/views.h"
#include "kernels/portable/where.h"
#include "prepare/passes/attention_operands.h"
#include "prepare/passes/match.h"
#include "prepare/passes/simplify_views.h"

namespace preheat {
namespace {

constexpr int kMaxSteps = 12;

// Returns the batch sizes of a stack of matrices, which are all but the last two.
Span<const int64_t> BatchOf(const TensorType& type) { return type.shape().subspan(0, std::max(type.rank - 2, 0)); }

// A mask that is multiplied by `scale` and added to scores of the type `scores`.
struct Addend {
  Value* mask;
  double scale;
  TensorType scores;
};

// Matches the nodes between the matmul of queries and keys and the matmul with the values.
struct Scores {
  // Follows the nodes backwards from `value`, and returns the matmul of queries and keys, or null.
  const Node* Trace(Value* value, int steps_left) {
    if (steps_left == 0 || !IsExclusive(value)) return nullptr;
    const Node& node = *value->producer;
    if (node.Is(kMatMul)) return TraceScoreMatMul(node);
    if (const auto [x, y] = BinaryOperands(value, BinaryOp::kAdd); x != nullptr && softmax != nullptr) {
      for (const auto& [scores, mask] : {Pair{x, y}, Pair{y, x}}) {
        Scores rest = *this;
        rest.addends.push_back({mask, scale, value->type});
        const bool fits = SameShape(scores->type.shape(), value->type.shape());
        if (const Node* score_matmul = fits ? rest.Trace(scores, steps_left - 1) : nullptr) {
          *this = std::move(rest);
          return score_matmul;
        }
      }
      return nullptr;
    }
    Value* previous = node.kernel->view != nullptr ? TraceView(node) : TraceArithmetic(node);
    return previous != nullptr ? Trace(previous, steps_left - 1) : nullptr;
  }

  const Node* TraceScoreMatMul(const Node& node) {
    if (softmax == nullptr || FusableGemm(node.output()) == nullptr) return nullptr;
    for (Value* mask : {node.input(gemm_input::kBias), node.input(gemm_input::kResidual)}) {
      if (mask != nullptr) addends.push_back({mask, scale, node.output()->type});
    }
    return &node;
  }

  // A static view may regroup the batch axes. A dynamic one must change nothing, which FitsDynamically checks.
  Value* TraceView(const Node& node) {
    const TensorType& from = node.input(0)->type;
    const TensorType& to = node.output()->type;
    if (!node.Is(kReshape) && !node.Is(kBroadcast)) return nullptr;
    if (!from.is_static()) dynamic_views.push_back(node.output());
    const bool same_matrices =
        from.rank >= 2 && to.rank >= 2 && from.size(-1) == to.size(-1) && from.size(-2) == to.size(-2);
    return same_matrices && from.ElementCount() == to.ElementCount() ? node.input(0) : nullptr;
  }

  Value* TraceArithmetic(const Node& node) {
    const Value* value = node.output();
    Value* x = node.input(0);
    // Models often cast half types to f32 for the softmax. The attention kernel computes in f32 anyway.
    if (node.Is(kCast)) {
      const DType wide = softmax == nullptr ? x->type.dtype : value->type.dtype;
      return wide == DType::kF32 && IsHalf(softmax == nullptr ? value->type.dtype : x->type.dtype) ? x : nullptr;
    }
    if (softmax == nullptr) {
      const auto attributes = node.attributes<SoftmaxAttributes>();
      if (!node.Is(kSoftmax) || attributes.axis != x->type.rank - 1 || attributes.logarithm != 0) return nullptr;
      softmax = &node;
      return x;
    }
    if (node.Is(kWhere) && fill == nullptr && scale == 1) {
      fill = &node;
      const size_t kept = Number(node.input(1)) ? 2 : 1;
      const bool fills = Number(node.input(3 - kept)).value_or(0) != 0;
      return fills && SameShape(node.input(kept)->type.shape(), value->type.shape()) ? node.input(kept) : nullptr;
    }
    const auto [unscaled, factor] = Scaling(value);
    scale *= factor;
    return unscaled != nullptr && unscaled->type.rank == value->type.rank ? unscaled : nullptr;
  }

  const Node* softmax = nullptr;
  const Node* fill = nullptr;  // A masked_fill: where(mask, number, scores), or with the choices swapped.
  double scale = 1;
  std::vector<Addend> addends;
  Values dynamic_views;
};

// Reshapes operands to the attention kernel's two batch axes. The result's last batch axis becomes the heads, and all
// earlier ones are merged into the outer axis.
class Batcher {
 public:
  Batcher(Builder& b, const TensorType& result) : b_(b), result_(result) {
    for (const int64_t size : BatchOf(result)) outer_ *= std::exchange(heads_, size);
  }

  // Reshapes an operand of a node whose result has the type `user`. Axes of size 1 are left unrepeated where possible.
  Value* Shared(Value* x, const TensorType& user) const {
    if (!result_.is_static()) return RaiseRank(b_, x, 4);
    x = RaiseRank(b_, x, user.rank);
    const Span<const int64_t> batch = BatchOf(x->type);
    Dims sizes = DimsOf(x->type.shape());
    Dims grouped = {1, 1, x->type.size(-2), x->type.size(-1)};
    // The axes of `user` from `split` on make up the heads, if it has such a boundary.
    size_t split = batch.size();
    int64_t inner = 1;
    while (split > 0 && inner < heads_) inner *= user.sizes[--split];
    const auto varies = [&](size_t begin, size_t end) {
      return std::any_of(batch.begin() + begin, batch.begin() + end, [](int64_t size) { return size != 1; });
    };
    const bool aligned = inner == heads_;
    const bool outer_varies = varies(0, aligned ? split : batch.size());
    const bool heads_vary = varies(aligned ? split : 0, batch.size());
    if (outer_varies) grouped[0] = outer_;
    if (heads_vary) grouped[1] = heads_;
    for (size_t axis = 0; axis < batch.size(); ++axis) {
      if (axis < split ? outer_varies : heads_vary) sizes[axis] = user.sizes[axis];
    }
    return Reshape(b_, Broadcast(b_, x, sizes), grouped);
  }

  // Broadcasts a result of Shared along the outer axis, and to this many heads.
  Value* Whole(Value* x, int64_t heads) const {
    return result_.is_static() ? Broadcast(b_, x, {outer_, heads, x->type.size(-2), x->type.size(-1)}) : x;
  }

  Value* Restore(Value* y) const {
    if (result_.is_static()) return Reshape(b_, y, DimsOf(result_.shape()));
    while (b_.ok() && y->type.rank > result_.rank) y = Select(b_, y, 0, 0);
    return y;
  }

  int64_t heads() const { return heads_; }

 private:
  Builder& b_;
  const TensorType& result_;
  int64_t outer_ = 1;
  int64_t heads_ = 1;
};

Value* BuildMask(Builder& b, const Scores& scores, const Batcher& batcher, DType dtype) {
  if (const Node* where = scores.fill) {
    Value* zero = b.Real(0, dtype);
    const bool fills_first = Number(where->input(1)).has_value();
    Value* mask = Where(b, where->input(0), fills_first ? where->input(1) : zero, fills_first ? zero : where->input(2));
    return batcher.Shared(mask, where->output()->type);
  }
  Value* sum = nullptr;
  for (const Addend& addend : scores.addends) {
    Value* mask = addend.mask;
    if (addend.scale != 1) mask = Binary(b, BinaryOp::kMultiply, mask, b.Real(addend.scale, mask->type.dtype));
    mask = batcher.Shared(mask, addend.scores);
    sum = sum != nullptr ? Binary(b, BinaryOp::kAdd, mask, sum) : mask;
  }
  return sum;
}

// With dynamic shapes nothing is regrouped or repeated, so the bounds must fit the kernel as they are. Its shape rule
// refuses a call in which the sizes do not.
bool FitsDynamically(Rewriter& b, const Scores& scores, const Node& score_matmul, const Node& value_matmul) {
  const auto same_sizes = [&](Value* view) { return b.sizes.Of(view) == b.sizes.Of(score_matmul.output()); };
  const Span<const int64_t> batch = BatchOf(value_matmul.output()->type);
  const auto has_batch = [&](const Value* x) { return SameShape(BatchOf(x->type), batch); };
  return batch.size() <= 2 && has_batch(score_matmul.input(0)) && has_batch(score_matmul.input(1)) &&
         has_batch(value_matmul.input(1)) &&
         std::all_of(scores.dynamic_views.begin(), scores.dynamic_views.end(), same_sizes) &&
         std::all_of(scores.addends.begin(), scores.addends.end(),
                     [&](const Addend& addend) { return SameShape(BatchOf(addend.scores), batch); });
}

Value* Fuse(Rewriter& b, Node& value_matmul) {
  if (!value_matmul.Is(kMatMul) || value_matmul.operand_count() > 2 ||
      value_matmul.attributes<MatMulAttributes>().activation.op != UnaryOp::kIdentity) {
    return nullptr;
  }
  Scores scores;
  const Node* score_matmul = scores.Trace(value_matmul.input(0), kMaxSteps);
  const TensorType& result = value_matmul.output()->type;
  if (score_matmul == nullptr || (scores.fill != nullptr && !scores.addends.empty()) ||
      !std::isnormal(static_cast<float>(scores.scale)) || result.ElementCount() == 0 ||
      !SameShape(BatchOf(value_matmul.input(0)->type), BatchOf(result))) {
    return nullptr;
  }
  if (result.is_static() ? !score_matmul->output()->type.is_static() || !score_matmul->input(0)->type.is_static() ||
                               !score_matmul->input(1)->type.is_static() || !value_matmul.input(1)->type.is_static()
                         : !FitsDynamically(b, scores, *score_matmul, value_matmul)) {
    return nullptr;
  }

  const Batcher batcher(b, result);
  Value* q = batcher.Shared(score_matmul->input(0), score_matmul->output()->type);
  Value* k = batcher.Shared(Transpose(b, score_matmul->input(1), -2, -1), score_matmul->output()->type);
  Value* v = batcher.Shared(value_matmul.input(1), result);
  if (!b.ok()) return nullptr;
  const int64_t key_heads = std::max(k->type.sizes[1], v->type.sizes[1]);
  const Values operands = {batcher.Whole(q, batcher.heads()), batcher.Whole(k, key_heads), batcher.Whole(v, key_heads),
                           BuildMask(b, scores, batcher, result.dtype)};
  AttentionAttributes attention{scores.scale, 0, 0, scores.softmax->attributes<SoftmaxAttributes>().zero_masked_rows};
  attention.mask_fills = scores.fill != nullptr ? 1 : 0;
  return batcher.Restore(b.Add(kAttention, operands, attention));
}

}  // namespace

Error FuseAttention(Graph& graph, Method& method) {
  Rules rules = ViewRules();
  rules.insert(rules.end(), {Fuse, AbsorbScale, ReadHalvesInPlace, DropRepeatedHeads, DropEmptyMask});
  return ApplyRules(graph, method, rules);
}

}  // namespace preheat
