#include "prepare/targets/cpu/skip_padded_tokens.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_set>

#include "kernels/common/operands.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/positions.h"
#include "kernels/portable/scatter.h"
#include "kernels/portable/views.h"
#include "prepare/graph/infer.h"
#include "prepare/graph/prefetched.h"
#include "prepare/passes/attention_operands.h"
#include "prepare/passes/remove_dead_code.h"
#include "prepare/targets/cpu/unread_tokens.h"

namespace preheat {
namespace {

// Finding and moving the rows must cost little, since a call may have no padding at all.
constexpr int64_t kMinMacs = 1 << 20;
constexpr int64_t kMinMacsPerMovedElement = 32;

// A tensor whose leading axes count its tokens, so that each token is one row.
struct Rows {
  static std::optional<Rows> Of(const TensorType& type, const TokenLayout& tokens) {
    const std::vector<int64_t>& grid = tokens.grid;
    const int64_t count = std::accumulate(grid.begin(), grid.end(), int64_t{1}, std::multiplies<>());
    Rows rows{0, type.ElementCount() / count, grid.size() == 2 && tokens.strides[0] < tokens.strides[1]};
    std::vector<int64_t> leading;
    for (int64_t product = 1; product < count && rows.axes < type.rank; product *= type.sizes[rows.axes++]) {
      if (type.sizes[rows.axes] != 1) leading.push_back(type.sizes[rows.axes]);
    }
    if (rows.is_sequence_first) std::reverse(leading.begin(), leading.end());
    const auto [inner, outer] = std::minmax_element(tokens.strides.begin(), tokens.strides.end());
    const bool are_leading =
        *inner == rows.length && (grid.size() == 1 || *outer == *inner * grid[inner - tokens.strides.begin()]);
    return are_leading && (leading == grid || leading == std::vector{count}) ? std::optional(rows) : std::nullopt;
  }

  int axes;  // How many leading axes.
  int64_t length;
  bool is_sequence_first;
};

// Returns the shape of a tensor's rows as one axis, in a way that keeps its rank.
Dims SizesWith(const Dim& count, const TensorType& type, const Rows& rows) {
  Dims sizes(type.sizes, type.sizes + type.rank);
  std::fill_n(sizes.begin(), rows.axes, 1);
  sizes[rows.axes - 1] = count;
  return sizes;
}

// Rewrites one group. A packed value holds only the needed rows of the value that it stands for.
class Packing {
 public:
  Packing(Graph& graph, const UnreadTokens& found, const TokenGroup& group)
      : graph_(graph), found_(found), group_(group) {}

  // Returns whether it has added any nodes. Those that it replaces are left as dead code.
  bool Run() {
    if (!ChooseNodes()) return false;
    // Another group may have moved some of the nodes.
    Node* first = packed_nodes_[0]->parent->first;
    while (first->outputs.empty() || !IsPacked(first->output())) first = first->next;
    if (!ComputeEarly(*first)) return false;
    Builder b(graph_, *first);
    FindRows(b);
    bool ok = b.ok();
    for (Node* node : affected_nodes_) ok = ok && Convert(*node);
    if (!ok) return true;
    for (const auto& [value, whole] : replacements_) Graph::Replace(*value, *whole);
    for (const Node* node : affected_nodes_) node->output()->source = -1;
    for (const auto& [value, whole] : replacements_) whole->source = -1;
    return true;
  }

 private:
  const TokenLayout& TokensOf(const Node& node) const { return found_.of_results.at(node.output()); }
  std::optional<Rows> RowsOfResult(const Value* result) const {
    return Rows::Of(result->type, found_.of_results.at(result));
  }
  std::optional<Rows> RowsOfOperand(const Node& node, size_t operand) const {
    const std::optional<TokenLayout> tokens = TokensOfOperand(node, operand, TokensOf(node));
    return tokens ? Rows::Of(node.input(operand)->type, *tokens) : std::nullopt;
  }
  bool IsPacked(const Value* value) const { return packed_.count(value) != 0; }

  // Packing begins at linear layers, and no other node may widen the rows. Their length is thus fixed by some weights,
  // even in a dynamic tensor.
  bool CanPack(const Node& node) const {
    const std::optional<Rows> rows = RowsOfResult(node.output());
    if (!rows || node.Is(kAttention) || node.Is(kPermute)) return false;
    if (node.Is(kSelect) && node.attributes<SelectAttributes>().axis < rows->axes) return false;
    bool has_fixed_length = IsLinearLayer(node) && rows->length == node.output()->type.size(-1);
    for (size_t i = 0; i < node.operand_count(); ++i) {
      const Value* operand = node.input(i);
      if (operand == nullptr || (IsLinearLayer(node) && i == gemm_input::kWeight)) continue;
      if (const std::optional<Rows> own = RowsOfOperand(node, i)) {
        has_fixed_length |= !IsLinearLayer(node) && IsPacked(operand) && own->length >= rows->length;
        continue;
      }
      // Any other operand must be the same for all tokens.
      const int leading = operand->type.rank - (node.output()->type.rank - rows->axes);
      if (!node.kernel->elementwise && i == 0) return false;
      if (std::any_of(operand->type.sizes, operand->type.sizes + std::max(leading, 0),
                      [](int64_t size) { return size != 1; }))
        return false;
    }
    return has_fixed_length;
  }

  bool IsReadWhole(const Value& value) const {
    return std::any_of(value.users.begin(), value.users.end(),
                       [&](const Node* user) { return user->outputs.empty() || !IsPacked(user->output()); });
  }

  // Lists the nodes whose results change, and tells whether that pays.
  bool ChooseNodes() {
    const auto has_mask = [](const TokenDemand& demand) { return demand.kind != TokenDemand::Kind::kFirst; };
    if (std::none_of(group_.demands.begin(), group_.demands.end(), has_mask)) return false;
    std::unordered_set<const Value*> affected;
    std::unordered_set<const Value*> gathered;
    int64_t macs = 0;
    int64_t moved = 0;
    for (Node* node : group_.nodes) {
      const bool packs = CanPack(*node);
      const auto is_affected = [&](const Value* operand) { return affected.count(operand) != 0; };
      if (!packs && std::none_of(node->inputs.begin(), node->inputs.end(), is_affected)) continue;
      for (size_t i = 0; i < node->operand_count(); ++i) {
        Value* operand = node->input(i);
        if (operand == nullptr) continue;
        if (packs && !IsPacked(operand) && RowsOfOperand(*node, i) && gathered.insert(operand).second)
          moved = SaturatingAdd(moved, operand->type.ElementCount());
        const bool is_mask = node->Is(kAttention) && i == attention_input::kMask;
        if (IsFloat(operand->type.dtype) && !operand->constant && !is_mask && !is_affected(operand))
          entries_.emplace(operand->id, operand);
      }
      if (packs && IsLinearLayer(*node))
        macs =
            SaturatingAdd(macs, SaturatingMultiply(node->output()->type.ElementCount(), node->input(0)->type.size(-1)));
      for (const Value* result : node->outputs) {
        affected.insert(result);
        if (packs) packed_[result] = nullptr;
      }
      affected_nodes_.push_back(node);
      if (packs) packed_nodes_.push_back(node);
    }
    for (const Node* node : packed_nodes_) {
      if (IsReadWhole(*node->output())) moved = SaturatingAdd(moved, node->output()->type.ElementCount());
    }
    return macs >= kMinMacs && macs / kMinMacsPerMovedElement >= moved;
  }

  // Moves the nodes from which the needed rows are found in front of the first packed node, if they do not need it.
  bool ComputeEarly(Node& first) {
    std::unordered_set<const Value*> needed;
    for (const auto& [id, entry] : entries_) needed.insert(entry);
    for (const TokenDemand& demand : group_.demands) needed.insert(demand.mask.value);
    std::vector<Node*> early;
    for (Node* node = first.parent->yield->previous; node != first.previous; node = node->previous) {
      const auto is_needed = [&](const Value* result) { return needed.count(result) != 0; };
      if (std::none_of(node->outputs.begin(), node->outputs.end(), is_needed)) continue;
      if (IsPacked(node->output()) || !node->regions.empty() || node->kernel->random ||
          node->kernel->context != nullptr)
        return false;
      needed.insert(node->inputs.begin(), node->inputs.end());
      early.push_back(node);
    }
    for (auto node = early.rbegin(); node != early.rend(); ++node) Graph::MoveBefore(**node, first);
    return true;
  }

  static Value* Or(Builder& b, Value* x, Value* y) { return x != nullptr ? Binary(b, BinaryOp::kOr, x, y) : y; }

  static Value* Demanded(Builder& b, const TokenDemand& demand) {
    Value* mask = demand.mask.Emit(b);
    if (demand.kind != TokenDemand::Kind::kUnmasked) {
      Value* is_nonzero = Cast(b, mask, DType::kBool);
      return demand.kind == TokenDemand::Kind::kZero ? Unary(b, UnaryOp::kBitwiseNot, is_nonzero) : is_nonzero;
    }
    Value* is_hidden = Binary(b, BinaryOp::kLessEqual, mask, b.Real(demand.limit, mask->type.dtype));
    return Or(b, Unary(b, UnaryOp::kBitwiseNot, is_hidden),
              Reduce(b, ReduceOp::kMinimum, is_hidden, {-1}, /*keep_axes=*/true));
  }

  void FindRows(Builder& b) {
    std::set<std::tuple<TokenDemand::Kind, const Value*, Axes, double>> known;  // Each layer repeats the same demands.
    int64_t first_tokens = 0;
    for (const TokenDemand& demand : group_.demands) {
      if (demand.kind == TokenDemand::Kind::kFirst) {
        first_tokens = std::max(first_tokens, static_cast<int64_t>(demand.limit));
      } else if (known.emplace(demand.kind, demand.mask.value, demand.mask.axes, demand.limit).second) {
        needed_ = Or(b, needed_, Demanded(b, demand));
      }
    }
    if (!b.ok()) return;
    sizes_ = ShapeOf(b, needed_);
    count_ = sizes_.size() == 2 ? Compute(b, BinaryOp::kMultiply, sizes_[0], sizes_[1]) : sizes_[0];
    if (first_tokens > 0) {
      Dynamic<IotaAttributes> positions;
      positions.step = 1;
      positions.Set(positions.stop, sizes_.back());
      needed_ = Or(b, needed_, Binary(b, BinaryOp::kLess, b.Add(kIota, {}, positions), b.Integer(first_tokens)));
    }
    for (const auto& [id, entry] : entries_) {
      Axes axes(entry->type.rank);
      std::iota(axes.begin(), axes.end(), 0);
      Value* mean = Reduce(b, ReduceOp::kMean, entry, axes, /*keep_axes=*/false);
      needed_ = Or(b, needed_, Cast(b, Binary(b, BinaryOp::kSubtract, mean, mean), DType::kBool));
    }
    Value* places = b.Add(kNonzero, {needed_});
    for (const bool is_sequence_first : {false, true}) {
      const auto place = [&](bool is_inner) { return Select(b, places, 1, is_inner != is_sequence_first ? -1 : 0); };
      Value*& rows = indices_[is_sequence_first ? 1 : 0] = place(true);
      if (sizes_.size() == 1) continue;
      Value* starts = Binary(b, BinaryOp::kMultiply, place(false), b.Scalar(sizes_[is_sequence_first ? 0 : 1]));
      rows = Binary(b, BinaryOp::kAdd, starts, rows);
    }
    packed_count_ = SizeOf(b, places, 0);
  }

  Value* IndicesFor(const Rows& rows) const { return indices_[rows.is_sequence_first ? 1 : 0]; }

  Value* Pack(Builder& b, Value* whole, const Rows& rows) {
    if (IsPacked(whole)) return packed_.at(whole);
    Value*& packed = gathered_[{whole, rows.axes, rows.is_sequence_first}];
    if (packed != nullptr) return packed;
    Value* flat = Reshape(b, whole, SizesWith(count_, whole->type, rows));
    return packed = b.Add(kGather, {flat, IndicesFor(rows)}, Indexing{rows.axes - 1, 0, 0});
  }

  Value* Unpack(Builder& b, const Value& whole, const Rows& rows) const {
    Value* zeros = Broadcast(b, b.Real(0, whole.type.dtype), SizesWith(count_, whole.type, rows));
    Value* flat = b.Add(kScatter, {zeros, packed_.at(&whole), IndicesFor(rows)},
                        ScatterAttributes{{rows.axes - 1, 0, 0}, ScatterOp::kReplace});
    if (b.ok() && zeros->type.is_static()) static_cast<void>(Declare(*flat, zeros->type));
    const auto is_long = [](int64_t size) { return size != 1; };
    Dims leading = std::count_if(whole.type.sizes, whole.type.sizes + rows.axes, is_long) == 2 ? sizes_ : Dims{count_};
    if (!rows.is_sequence_first) std::reverse(leading.begin(), leading.end());
    Dims sizes(whole.type.sizes, whole.type.sizes + whole.type.rank);
    for (int axis = 0; axis < rows.axes; ++axis) {
      if (!is_long(whole.type.sizes[axis])) continue;
      sizes[axis] = leading.back();
      leading.pop_back();
    }
    return Reshape(b, flat, sizes);
  }

  Value* SkipQueries(Builder& b, const Node& attention) {
    Values operands = AttentionOperands(attention);
    Value* ends = operands[attention_input::kKeyEnds];
    Value*& shortened = key_ends_[ends];
    if (shortened == nullptr) {
      const bool has_sequence = attention.output()->type.sizes[2] != 1;
      const Dims sizes = {sizes_.size() == 2 || !has_sequence ? sizes_[0] : 1, 1, has_sequence ? sizes_.back() : 1, 1};
      shortened = Where(b, Reshape(b, needed_, sizes), ends != nullptr ? ends : b.Integer(INT64_MAX), b.Integer(-1));
    }
    operands[attention_input::kKeyEnds] = shortened;
    return b.AddLike(attention, operands)[0];
  }

  // Adds the new form of a node in front of it, and notes the values that are to be replaced.
  bool Convert(Node& node) {
    Builder b(graph_, node);
    if (node.Is(kAttention)) replacements_.emplace_back(node.output(), SkipQueries(b, node));
    if (!IsPacked(node.output())) return b.ok();
    Values operands;
    for (size_t i = 0; i < node.operand_count(); ++i) {
      const std::optional<Rows> rows = RowsOfOperand(node, i);
      operands.push_back(rows ? Pack(b, node.input(i), *rows) : node.input(i));
    }
    const bool reshapes = node.Is(kReshape) || node.Is(kUnsqueeze) || node.Is(kBroadcast);
    const Values results =
        reshapes ? Values{Reshape(b, operands[0],
                                  SizesWith(packed_count_, node.output()->type, *RowsOfResult(node.output())))}
                 : b.AddLike(node, operands);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      Value* whole = node.output(i);
      const std::optional<Rows> rows = RowsOfResult(whole);
      if (!b.ok() || !rows || results[i]->type.ElementCount() != whole->type.ElementCount()) return false;
      packed_[whole] = results[i];
      if (!IsReadWhole(*whole)) continue;
      Value* unpacked = Unpack(b, *whole, *rows);
      if (!b.ok() || !SameShape(unpacked->type.shape(), whole->type.shape())) return false;
      replacements_.emplace_back(whole, unpacked);
    }
    return true;
  }

  Graph& graph_;
  const UnreadTokens& found_;
  const TokenGroup& group_;
  std::vector<Node*> packed_nodes_;
  std::vector<Node*> affected_nodes_;  // The packed nodes, and those of the group that depend on them.
  std::map<int, Value*> entries_;      // The floats that the affected nodes read from elsewhere, by their ids.
  std::unordered_map<const Value*, Value*> packed_;                 // For the results of the packed nodes.
  std::map<std::tuple<const Value*, int, bool>, Value*> gathered_;  // The packed forms of other values.
  std::unordered_map<const Value*, Value*> key_ends_;               // With the skipped queries marked.
  std::vector<std::pair<Value*, Value*>> replacements_;

  Value* needed_ = nullptr;  // A bool for each token.
  Dims sizes_;               // Those of the grid in a call.
  Dim count_;
  Dim packed_count_;
  Value* indices_[2] = {};  // The needed rows if the batch comes first, and if the sequence does.
};

}  // namespace

Error SkipPaddedTokens(Graph& graph, Method& method) {
  if (!graph.MayHave({&kMatMul, &kDynamicMatMul, &kWeightOnlyMatMul})) return {};
  SizeFacts sizes;
  std::vector<const Region*> regions;
  for (const Node* node : Prefetched(Walk(*method.body))) {
    if (node->Is(kYield)) regions.push_back(node->parent);
    for (Value* result : node->outputs) {
      if (!result->type.is_static()) sizes.Of(result);
    }
  }
  bool is_changed = false;
  for (const Region* region : regions) {
    const UnreadTokens found = FindUnreadTokens(*region, sizes);
    for (const TokenGroup& group : found.groups) is_changed |= Packing(graph, found, group).Run();
  }
  return is_changed ? RemoveDeadCode(graph, method) : Error();
}

}  // namespace preheat
