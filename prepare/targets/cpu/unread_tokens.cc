#include "prepare/targets/cpu/unread_tokens.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/cpu/attention/rotate.h"
#include "kernels/cpu/elementwise/quantize_dynamically.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/concat.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/where.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

int64_t StrideOf(const TensorType& type, int64_t axis) {
  return TensorType::Of(type.dtype, type.shape().subspan(axis + 1, type.rank - axis - 1)).ElementCount();
}

// Returns the tokens that run along these axes.
TokenLayout TokensAlong(const TensorType& type, const Axes& axes) {
  TokenLayout tokens;
  for (const int64_t axis : axes) {
    if (type.sizes[axis] == 1) continue;
    tokens.grid.push_back(type.sizes[axis]);
    tokens.strides.push_back(StrideOf(type, axis));
  }
  return tokens;
}

// Returns the axis that holds each axis of the grid, perhaps merged with others.
std::optional<Axes> AxesOf(const TensorType& type, const TokenLayout& tokens) {
  Axes axes;
  for (size_t i = 0; i < tokens.grid.size(); ++i) {
    int64_t axis = 0;
    while (axis < type.rank && StrideOf(type, axis) > tokens.strides[i]) ++axis;
    if (axis == type.rank || tokens.strides[i] % StrideOf(type, axis) != 0 ||
        type.sizes[axis] * StrideOf(type, axis) % (tokens.strides[i] * tokens.grid[i]) != 0) {
      return std::nullopt;
    }
    axes.push_back(axis);
  }
  return axes;
}

bool KeepsFinite(UnaryOp op) {
  return op <= UnaryOp::kSquare || op == UnaryOp::kSin || op == UnaryOp::kCos || op == UnaryOp::kErf;
}

UnaryOp ActivationOf(const Node& layer) {
  if (layer.Is(kMatMul)) return layer.attributes<MatMulAttributes>().activation.op;
  return layer.Is(kDynamicMatMul) ? layer.attributes<DynamicMatMulAttributes>().matmul.activation.op
                                  : layer.attributes<WeightOnlyMatMulAttributes>().matmul.activation.op;
}

bool IsFiniteElementwise(const Node& node) {
  if (!IsFloat(node.output()->type.dtype)) return false;
  if (node.Is(kUnary)) return KeepsFinite(node.attributes<UnaryAttributes>().op);
  if (!node.Is(kBinary)) return node.Is(kCast) || node.Is(kWhere);
  const auto [op, activation] = node.attributes<BinaryAttributes>();
  return KeepsFinite(activation.op) && (op == BinaryOp::kDivide ? Number(node.input(1)).value_or(0) != 0
                                                                : op <= BinaryOp::kMaximum || op == BinaryOp::kPrelu);
}

// Whether a node other than attention computes each token of its result from that token of its operands.
bool WorksByToken(const Node& node, const TokenLayout& tokens) {
  if (node.Is(kReshape) || node.Is(kUnsqueeze) || node.Is(kPermute) || node.Is(kBroadcast)) return true;
  const TensorType& type = node.output()->type;
  const std::optional<Axes> axes = AxesOf(type, tokens);
  if (!axes || !node.dynamic_words.empty()) return false;
  const int64_t last = *std::max_element(axes->begin(), axes->end());
  if (node.Is(kSelect)) return true;
  if (node.Is(kSlice) || node.Is(kConcat)) return last < node.attributes<AxisAttributes>().axis;
  if (node.Is(kNormalize)) {
    const auto normalize = node.attributes<NormalizeAttributes>();
    return last < normalize.first_axis && normalize.epsilon > 0;
  }
  if (node.Is(kQuantizeDynamically))
    return last < type.rank - 1 && node.attributes<ChooseQuantizationAttributes>().first_axis == type.rank - 1;
  if (node.Is(kRotate)) return last < type.rank - 1 - node.attributes<RotateAttributes>().interleaved;
  if (!IsLinearLayer(node)) return IsFiniteElementwise(node);
  const Value* scales = node.input(gemm_input::kRowScales);
  return last < type.rank - 1 && KeepsFinite(ActivationOf(node)) &&
         (scales == nullptr || scales->type.size(0) * type.size(-1) == type.ElementCount());
}

bool HasFiniteConstants(const Node& node) {
  for (size_t i = 0; i < node.operand_count(); ++i) {
    const Value* operand = node.input(i);
    const bool is_weight = i == gemm_input::kWeight && IsLinearLayer(node);  // Reading all weights would take long.
    if (operand != nullptr && operand->constant && !is_weight && !IsFiniteConstant(operand)) return false;
  }
  return true;
}

class Analysis {
 public:
  explicit Analysis(SizeFacts& sizes) : sizes_(sizes) {}

  UnreadTokens Run(const Region& region) {
    std::vector<Node*> nodes;
    for (Node* node = region.yield->previous; node != nullptr; node = node->previous) {
      if (node->outputs.empty() || !node->regions.empty() || node->output()->type.ElementCount() == 0) continue;
      const std::optional<TokenLayout> tokens = TokensOfResults(*node);
      const bool is_member = node->Is(kAttention) ? VisitAttention(*node, tokens) : tokens && Visit(*node, *tokens);
      if (is_member) nodes.push_back(node);
      if (!is_member) VisitReader(*node);
    }
    UnreadTokens found;
    std::map<const Value*, size_t> group_of;
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      const auto [entry, is_new] = group_of.try_emplace(Leader((*node)->output()), found.groups.size());
      (is_new ? found.groups.emplace_back() : found.groups[entry->second]).nodes.push_back(*node);
      for (const Value* result : (*node)->outputs) found.of_results[result] = reads_.at(result).tokens;
    }
    for (const auto& [value, demand] : demands_) {
      const auto group = group_of.find(Leader(value));
      if (group != group_of.end()) found.groups[group->second].demands.push_back(demand);
    }
    return found;
  }

 private:
  // The uses of a value that need only some of its tokens.
  struct Reads {
    TokenLayout tokens;
    size_t count;
    const Value* leader;  // Leads to the one value that stands for all those with the same tokens.
  };

  const Value* Leader(const Value* value) {
    while (reads_.at(value).leader != value)
      value = reads_.at(value).leader = reads_.at(reads_.at(value).leader).leader;
    return value;
  }

  bool Read(const Value* value, const TokenLayout& tokens) {
    if (value->constant || tokens.grid.empty() || tokens.grid.size() > 2) return false;
    Reads& reads = reads_.try_emplace(value, Reads{tokens, 0, value}).first->second;
    if (reads.tokens == tokens) ++reads.count;
    return reads.tokens == tokens;
  }

  void ReadFor(const Node& node, const Value* operand, const TokenLayout& tokens) {
    if (Read(operand, tokens)) reads_.at(Leader(operand)).leader = Leader(node.output());
  }

  void Demands(const Value* value, const TokenLayout& tokens, const TokenDemand& demand) {
    if (Read(value, tokens)) demands_.emplace_back(value, demand);
  }

  // Returns the tokens of a node's first result, if no use of any result needs all of them.
  std::optional<TokenLayout> TokensOfResults(const Node& node) const {
    for (const Value* result : node.outputs) {
      const auto reads = reads_.find(result);
      const auto reads_elements = [](const Node* user) { return !user->kernel->reads_only_shapes; };
      const size_t uses = std::count_if(result->users.begin(), result->users.end(), reads_elements);
      if (reads == reads_.end() || reads->second.count != uses) return std::nullopt;
    }
    return reads_.at(node.output()).tokens;
  }

  bool Visit(const Node& node, const TokenLayout& tokens) {
    if (!WorksByToken(node, tokens) || !HasFiniteConstants(node)) return false;
    if (node.outputs.size() > 1 && Leader(node.output(0)) != Leader(node.output(1))) return false;
    for (size_t i = 0; i < node.operand_count(); ++i) {
      if (const std::optional<TokenLayout> own = TokensOfOperand(node, i, tokens)) ReadFor(node, node.input(i), *own);
    }
    return true;
  }

  bool VisitAttention(const Node& node, const std::optional<TokenLayout>& tokens) {
    using score_axis::kBatch, score_axis::kHeads, score_axis::kKeys, score_axis::kQueries;
    const auto attention = node.attributes<AttentionAttributes>();
    const bool has_limits = attention.causal != 0 || node.operand_count() > attention_input::kMask + 1;
    std::vector<MaskTerm> masks;
    if (Value* mask = node.input(attention_input::kMask)) masks = AddendsOf(sizes_, mask);
    masks.erase(std::remove_if(masks.begin(), masks.end(), [](const MaskTerm& term) { return IsModerate(term.value); }),
                masks.end());

    const Value* k = node.input(attention_input::kKeys);
    const TokenLayout keys = TokensAlong(k->type, {0, 2});
    std::optional<TokenDemand> unmasked;
    if (masks.size() == 1 && masks[0].Varies(kKeys) && !masks[0].Varies(kQueries) && !masks[0].Varies(kHeads)) {
      unmasked = {TokenDemand::Kind::kUnmasked,
                  {masks[0].value, {masks[0].axes[kKeys]}},
                  has_limits ? -HUGE_VAL : kHighestHidingMask};
      if (masks[0].Varies(kBatch)) unmasked->mask.axes.insert(unmasked->mask.axes.begin(), masks[0].axes[kBatch]);
      if (TokensAlong(masks[0].value->type, unmasked->mask.axes).grid != keys.grid) unmasked.reset();
    }
    // Within its limits, a query may see no key although its sequence has some, and a finite mask then hides nothing.
    if (unmasked && !(has_limits && attention.blind_mask != 0)) {
      const Value* v = node.input(attention_input::kValues);
      Demands(k, keys, *unmasked);
      Demands(v, TokensAlong(v->type, {0, 2}), *unmasked);
    }

    if (!(tokens == TokensAlong(node.output()->type, {0, 2})) || (!masks.empty() && !unmasked)) return false;
    if (attention.zero_masked_rows == 0 && attention.blind_mask == 0) {
      // A query that sees no key gives NaN, so it must be computed.
      const auto is_shared = [&](int64_t axis) {
        return sizes_.Of(node.input(attention_input::kQueries), axis) ==
               sizes_.Of(node.input(attention_input::kKeys), axis);
      };
      if (has_limits || (unmasked && !(is_shared(0) && is_shared(2)))) return false;
      if (unmasked) demands_.emplace_back(node.output(), *unmasked);
    }
    const Value* q = node.input(attention_input::kQueries);
    ReadFor(node, q, TokensAlong(q->type, {0, 2}));
    return true;
  }

  // Notes the demand of a node that computes its result by `mask` from the tokens of x. The mask's axes are those of x.
  void ReadMasked(const Value* x, MaskTerm mask, TokenDemand::Kind kind) {
    mask = mask.BeforeViews(sizes_);
    Axes axes;
    TokenDemand demand{kind, {mask.value, {}}};
    for (size_t axis = 0; axis < mask.axes.size(); ++axis) {
      if (!mask.Varies(axis)) continue;
      axes.push_back(static_cast<int64_t>(axis));
      demand.mask.axes.push_back(mask.axes[axis]);
    }
    const TokenLayout tokens = TokensAlong(x->type, axes);
    if (!mask.value->constant && tokens.grid == TokensAlong(mask.value->type, demand.mask.axes).grid)
      Demands(x, tokens, demand);
  }

  // Whether a tensor of floats holds a mask, rather than weights that are hardly ever zero.
  bool IsCastMask(Value* value) const {
    const Node* cast = MaskTerm::Of(value, value->type.rank).BeforeViews(sizes_).ComputedBy(kCast);
    return cast != nullptr && !IsFloat(cast->input(0)->type.dtype);
  }

  // Looks for the nodes that discard tokens: a masked sum, a `where`, and a slice of the first tokens.
  void VisitReader(const Node& node) {
    const Value* result = node.output();
    const int rank = result->type.rank;
    const auto is_whole = [&](const Value* x) { return SameShape(x->type.shape(), result->type.shape()); };
    const auto adds_up = [](const Node* user) {
      return user->Is(kReduce) && user->attributes<ReduceAttributes>().op <= ReduceOp::kMean;
    };
    if (node.Is(kWhere)) {
      for (const size_t choice : {1, 2}) {
        const TokenDemand::Kind kind = choice == 1 ? TokenDemand::Kind::kNonzero : TokenDemand::Kind::kZero;
        if (is_whole(node.input(choice))) ReadMasked(node.input(choice), MaskTerm::Of(node.input(0), rank), kind);
      }
    } else if (node.Is(kMatMul) && result->type.size(-2) == 1 && IsCastMask(node.input(0))) {
      MaskTerm mask = MaskTerm::Of(node.input(0), rank);
      std::swap(mask.axes[rank - 2], mask.axes[rank - 1]);
      if (node.input(1)->type.rank == rank) ReadMasked(node.input(1), mask, TokenDemand::Kind::kNonzero);
    } else if (node.Is(kSlice) || node.Is(kSelect)) {
      ReadFirst(node);
    } else if (std::all_of(result->users.begin(), result->users.end(), adds_up)) {
      for (const auto [x, mask] : EitherOrder(result, BinaryOp::kMultiply)) {
        if (x != nullptr && is_whole(x) && IsCastMask(mask) && !IsCastMask(x))
          ReadMasked(x, MaskTerm::Of(mask, rank), TokenDemand::Kind::kNonzero);
      }
    }
  }

  // A classifier reads the first token of x[batch, token, feature].
  void ReadFirst(const Node& node) {
    const Value* x = node.input(0);
    const auto slice = node.attributes<SliceAttributes>();
    if (!node.dynamic_words.empty() || x->type.rank < 3 || slice.axis != 1 || slice.start != 0 || x->type.sizes[1] == 1)
      return;
    const int64_t count = node.Is(kSelect) ? 1 : slice.stop;
    if (count >= 0 && count <= x->type.sizes[1] / 2)
      Demands(x, TokensAlong(x->type, {0, 1}), {TokenDemand::Kind::kFirst, {}, static_cast<double>(count)});
  }

  SizeFacts& sizes_;
  std::unordered_map<const Value*, Reads> reads_;
  std::vector<std::pair<const Value*, TokenDemand>> demands_;
};

}  // namespace

bool IsLinearLayer(const Node& node) {
  if (node.Is(kMatMul)) return node.input(1)->constant && node.input(1)->type.rank == 2;
  return node.Is(kDynamicMatMul) || node.Is(kWeightOnlyMatMul);
}

std::optional<TokenLayout> TokensOfOperand(const Node& node, size_t operand, const TokenLayout& tokens) {
  if (node.input(operand) == nullptr) return std::nullopt;
  if (node.Is(kReshape) || node.Is(kUnsqueeze)) {
    const bool fits = node.input(0)->type.ElementCount() == node.output()->type.ElementCount();
    return fits ? std::optional(tokens) : std::nullopt;
  }
  const TensorType& from = node.input(operand)->type;
  const TensorType& to = node.output()->type;
  TokenLayout own = tokens;
  if (IsLinearLayer(node) && operand == gemm_input::kRowScales) {
    for (int64_t& stride : own.strides) stride = stride / to.size(-1) * from.size(-1);
    return own;
  }
  const std::optional<Axes> axes = AxesOf(to, tokens);
  if (!axes || (IsLinearLayer(node) && operand == gemm_input::kWeight)) return std::nullopt;
  // The angles of pairs lack the last axis.
  const int64_t lacks = node.Is(kRotate) && operand > 0 ? node.attributes<RotateAttributes>().interleaved : 0;
  for (size_t i = 0; i < axes->size(); ++i) {
    const int64_t axis = (*axes)[i];
    const int64_t source = node.Is(kPermute)  ? AxesOf(node)[axis]
                           : node.Is(kSelect) ? axis + (axis >= node.attributes<SelectAttributes>().axis ? 1 : 0)
                                              : axis + from.rank + lacks - to.rank;
    if (source < 0 || from.sizes[source] != to.sizes[axis]) return std::nullopt;
    own.strides[i] = tokens.strides[i] / StrideOf(to, axis) * StrideOf(from, source);
  }
  return own;
}

UnreadTokens FindUnreadTokens(const Region& region, SizeFacts& sizes) { return Analysis(sizes).Run(region); }

}  // namespace preheat
