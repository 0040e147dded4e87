#include "prepare/passes/key_limits.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/tasks.h"
#include "kernels/portable/accumulate.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/positions.h"
#include "kernels/portable/sort.h"
#include "kernels/portable/views.h"
#include "kernels/portable/where.h"
#include "prepare/graph/evaluate.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

using score_axis::kBatch, score_axis::kHeads, score_axis::kKeys, score_axis::kQueries;

constexpr int kMaxDepth = 8;

bool IsPosition(DType dtype) { return dtype == DType::kI64 || dtype == DType::kI32; }

std::optional<BinaryOp> BinaryOpOf(const MaskTerm& term) {
  const Node* node = term.ComputedBy(kBinary);
  return node != nullptr ? std::optional(node->attributes<BinaryAttributes>().op) : std::nullopt;
}

std::optional<UnaryOp> UnaryOpOf(const MaskTerm& term) {
  const Node* node = term.ComputedBy(kUnary);
  return node != nullptr ? std::optional(node->attributes<UnaryAttributes>().op) : std::nullopt;
}

bool CastsPositions(const MaskTerm& term) {
  const Node* cast = term.ComputedBy(kCast);
  return cast != nullptr && IsPosition(cast->input(0)->type.dtype) && IsPosition(term.value->type.dtype);
}

// Returns the start of an iota that counts upwards.
std::optional<Dim> StartOfCount(const MaskTerm& term) {
  if (term.ComputedBy(kIota) == nullptr) return std::nullopt;
  const Dynamic<IotaAttributes> iota(*term.value->producer);
  return iota.Get(iota.step).known() && iota.step > 0 ? std::optional(iota.Get(iota.start)) : std::nullopt;
}

bool IsNeverNegative(SizeFacts& sizes, MaskTerm term) {
  term = term.BeforeViews(sizes);
  if (const std::optional<Dim> start = StartOfCount(term)) return start->known() && start->estimate >= 0;
  const std::optional<std::vector<double>> elements = Elements(term.value);
  return elements && std::all_of(elements->begin(), elements->end(), [](double x) { return x >= 0; });
}

bool IsSortedConstant(const Value& constant, int64_t axis) {
  const std::optional<std::vector<double>> elements = Elements(&constant);
  int64_t strides[kMaxRank];
  TensorType::Of(DType::kF64, constant.type.shape()).GetStrides(strides);
  for (int64_t i = 0; elements && i < constant.type.ElementCount(); ++i) {
    if (i / strides[axis] % constant.type.sizes[axis] > 0 && (*elements)[i] < (*elements)[i - strides[axis]])
      return false;
  }
  return elements.has_value();
}

// Whether integers never fall along the one axis that `term` names.
bool IsSorted(SizeFacts& sizes, MaskTerm term, int depth = kMaxDepth) {  // NOLINT(misc-no-recursion)
  term = term.BeforeViews(sizes);
  if (!term.Varies(0) || StartOfCount(term)) return true;
  if (term.value->constant) return IsSortedConstant(*term.value, term.axes[0]);
  const Node* node = term.value->producer;
  if (node == nullptr || depth == 0) return false;
  const auto is_sorted = [&](const MaskTerm& inner) { return IsSorted(sizes, inner, depth - 1); };  // NOLINT
  if (node->Is(kSlice) || CastsPositions(term)) return is_sorted(term.Operand(0));
  if (node->Is(kAccumulate)) {
    const auto [axis, multiply] = node->attributes<AccumulateAttributes>();
    const Node* cast = Producer(node->input(0), kCast);
    return axis == term.axes[0] && multiply == 0 && cast != nullptr && cast->input(0)->type.dtype == DType::kBool;
  }
  if (const std::optional<BinaryOp> op = BinaryOpOf(term)) {
    const bool divides = op == BinaryOp::kFloorDivide || op == BinaryOp::kTruncDivide;
    const bool keeps_order = op == BinaryOp::kAdd ? is_sorted(term.Operand(1))
                             : divides            ? RepeatedNumber(sizes, term.Operand(1)) > 0
                                                  : op == BinaryOp::kSubtract && !term.Operand(1).Varies(0);
    return keeps_order && is_sorted(term.Operand(0));
  }
  // This is x[..., i, j], where the indices make up all axes of the result.
  const auto indexing = node->attributes<Indexing>();
  if (!node->Is(kGather) || indexing.per_element != 0 ||
      static_cast<int>(node->inputs.size()) != 1 + node->input(0)->type.rank)
    return false;
  for (size_t i = 1; i < node->inputs.size(); ++i) {
    const MaskTerm index = term.Operand(i);
    const MaskTerm along{node->input(0), {MaskTerm::Of(node->input(0), node->inputs.size() - 1).axes[i - 1]}};
    if (index.Varies(0) && !(IsNeverNegative(sizes, index) && is_sorted(index) && is_sorted(along))) return false;
  }
  return true;
}

std::optional<MaskTables::Table> Scan(Graph& graph, const Value& constant, bool holds) {
  const Expected<Evaluated> evaluated = Evaluate(constant);
  if (!evaluated.ok() || !IsReal(constant.type.dtype) || constant.type.ElementCount() == 0) return std::nullopt;
  const Tensor& mask = evaluated->tensor;
  const Tensor rows = RowsOf(mask);
  std::vector<int64_t> firsts;
  std::vector<int64_t> ends;
  double nonzero = 0;
  bool has_gaps = false;
  StridedWalk({&rows}, StridedWalk::Order::kRowMajor).ForEachElement(0, rows.ElementCount(), [&](const int64_t* at) {
    int64_t& first = firsts.emplace_back(0);
    int64_t& end = ends.emplace_back(0);
    InRuns(has_gaps ? 0 : mask.size(-1), [&](int64_t start, int64_t count) {
      double run[kRunCapacity];
      LoadRun(mask, at[0] + start * mask.stride(-1), mask.stride(-1), count, run);
      for (int64_t i = 0; i < count; ++i) {
        if (run[i] != 0) nonzero = nonzero == 0 || nonzero == run[i] ? run[i] : NAN;
        if ((run[i] != 0) != holds) continue;
        if (end == 0) first = end = start + i;
        has_gaps |= std::exchange(end, start + i + 1) != start + i;
      }
    });
  });
  if (has_gaps) return std::nullopt;
  TensorType type = TensorType::Of(DType::kI64, mask.shape());
  type.sizes[type.rank - 1] = 1;
  return MaskTables::Table{graph.AddLiteral(type, firsts.data()), graph.AddLiteral(type, ends.data()), nonzero};
}

}  // namespace

std::optional<double> RepeatedNumber(SizeFacts& sizes, const MaskTerm& term) {
  return Number(term.BeforeViews(sizes).value);
}

// NOLINTNEXTLINE(misc-no-recursion)
std::optional<MaskTables::Table> MaskTables::Find(Builder& b, const Value* mask, bool holds, int steps_left) {
  if (mask->type.rank == 0) return std::nullopt;
  if (mask->constant) {
    const auto [entry, is_new] = scanned_.try_emplace({mask, holds});
    if (is_new) entry->second = Scan(b.graph(), *mask, holds);
    return entry->second;
  }
  const Node* node = mask->producer;
  if (node == nullptr || steps_left == 0 || node->operand_count() == 0) return std::nullopt;
  const int64_t last_axis = node->input(0)->type.rank - 1;
  const int64_t axis = node->attributes<AxisAttributes>().axis;
  if (node->Is(kSlice) && axis == last_axis) {
    // Attention ignores the limits that lie past its last key.
    const Dynamic<SliceAttributes> slice(*node);
    const bool keeps_start = slice.Get(slice.start).Is(0) && slice.Get(slice.step).Is(1);
    return keeps_start ? Find(b, node->input(0), holds, steps_left - 1) : std::nullopt;
  }
  const bool gathers = node->Is(kGather) && node->attributes<Indexing>().per_element == 0 && node->inputs.size() == 2;
  const bool picks_rows =
      node->Is(kUnsqueeze) ? axis <= last_axis : (gathers || node->Is(kSlice) || node->Is(kSelect)) && axis < last_axis;
  std::optional<Table> table = picks_rows ? Find(b, node->input(0), holds, steps_left - 1) : std::nullopt;
  if (!table) return std::nullopt;
  for (Value** limits : {&table->firsts, &table->ends}) *limits = b.AddLike(*node, {*limits, node->input(1)})[0];
  const auto row_bounds = [](const Value* x) { return x->type.shape().subspan(0, x->type.rank - 1); };
  return b.ok() && SameShape(row_bounds(table->ends), row_bounds(mask)) ? table : std::nullopt;
}

// NOLINTBEGIN(misc-no-recursion): `steps_left_` limits the depth.
void KeyLimits::Add(const KeyCondition& condition) {
  const MaskTerm term = condition.term.BeforeViews(b_.sizes);
  const bool holds = condition.holds;
  if ((--steps_left_ > 0 && AddParts(term, holds)) || AddTable(term, holds)) return;
  if (!term.Varies(kKeys) && IsFilledWith(term.value, holds ? 1 : 0)) {
    has_gained_ = true;
  } else if (term.Varies(kQueries) && !term.Varies(kKeys) && !term.Varies(kHeads)) {
    Limit(/*is_end=*/true, Where(b_, EmitTruth({term, holds}), b_.Integer(INT64_MAX), b_.Integer(0)));
  } else {
    rest_.push_back({term, holds});
  }
}

// Replaces a condition by those on the operands of its node, if it can.
bool KeyLimits::AddParts(const MaskTerm& term, bool holds) {
  const bool is_bool = term.value->type.dtype == DType::kBool;
  const Node* cast = term.ComputedBy(kCast);
  const bool negates = is_bool && UnaryOpOf(term) == UnaryOp::kBitwiseNot;
  if (negates || (cast != nullptr && (is_bool || cast->input(0)->type.dtype == DType::kBool))) {
    Add({term.Operand(0), holds != negates});
    return true;
  }
  if (term.ComputedBy(kWhere) != nullptr) {
    for (const size_t choice : {1, 2}) {
      const std::optional<double> number = RepeatedNumber(b_.sizes, term.Operand(choice));
      if (!number || (*number != 0) == holds) continue;
      Add({term.Operand(0), choice == 2});
      Add({term.Operand(3 - choice), holds});
      return true;
    }
  }
  const std::optional<BinaryOp> op = BinaryOpOf(term);
  if (!op || !is_bool) return false;
  if (op != (holds ? BinaryOp::kAnd : BinaryOp::kOr)) return AddComparison(term, *op, holds);
  Add({term.Operand(0), holds});
  Add({term.Operand(1), holds});
  return true;
}

bool KeyLimits::AddComparison(const MaskTerm& term, BinaryOp op, bool holds) {
  const MaskTerm x = term.Operand(0);
  const MaskTerm y = term.Operand(1);
  const bool orders_positions = IsPosition(x.value->type.dtype) && !term.Varies(kHeads);
  if (op == BinaryOp::kLess || op == BinaryOp::kLessEqual) {
    const bool or_equal = (op == BinaryOp::kLessEqual) == holds;
    return orders_positions && (holds ? AddLess(x, y, or_equal) : AddLess(y, x, or_equal));
  }
  if (op != BinaryOp::kEqual && op != BinaryOp::kNotEqual) return false;
  const bool are_equal = (op == BinaryOp::kEqual) == holds;
  if (orders_positions && are_equal && AddLess(x, y, /*or_equal=*/true) && AddLess(y, x, /*or_equal=*/true))
    return true;
  const std::optional<double> number = RepeatedNumber(b_.sizes, y);
  if (!number || (*number != 0 && x.value->type.dtype != DType::kBool)) return false;
  Add({x, are_equal == (*number != 0)});
  return true;
}

bool KeyLimits::AddLess(const MaskTerm& x, const MaskTerm& y, bool or_equal) {
  if (or_equal && RepeatedNumber(b_.sizes, x) == 0 && !y.Varies(kKeys) && IsNeverNegative(b_.sizes, y))
    return has_gained_ = true;
  if (x.Varies(kKeys) == y.Varies(kKeys)) return false;
  Value* bound = EmitInteger(x.Varies(kKeys) ? y : x);
  return bound != nullptr && AddBound(x.Varies(kKeys) ? x : y, x.Varies(kKeys), or_equal, bound);
}

// Moves all that does not vary with the key to the side of the bound, until what is left of x is sorted.
bool KeyLimits::AddBound(MaskTerm x, bool is_upper, bool or_equal, Value* bound) {
  x = x.BeforeViews(b_.sizes);
  if (!x.Varies(kKeys) || --steps_left_ <= 0) return false;
  if (!x.Varies(kQueries) && IsSorted(b_.sizes, {x.value, {x.axes[kKeys]}})) {
    const SearchAttributes search{is_upper == or_equal ? 1 : 0};
    if (!x.Varies(kBatch)) {
      Value* sorted = Cast(b_, MaskTerm{x.value, {x.axes[kKeys]}}.Emit(b_), DType::kI64);
      Limit(is_upper, b_.Add(kSearch, {sorted, bound}, search));
      return true;
    }
    Value* sorted = Cast(b_, Select(b_, x.Emit(b_), kQueries, 0), DType::kI64);
    Value* bounds = Broadcast(b_, Select(b_, bound, kKeys, 0), {SizeOf(b_, sorted, 0), 1, SizeOf(b_, bound, kQueries)});
    Limit(is_upper, Unsqueeze(b_, b_.Add(kSearch, {sorted, bounds}, search), kKeys));
    return true;
  }
  if (CastsPositions(x)) return AddBound(x.Operand(0), is_upper, or_equal, bound);
  if (const std::optional<UnaryOp> op = UnaryOpOf(x)) {
    const bool is_distance = op == UnaryOp::kAbs && is_upper && AddBound(x.Operand(0), is_upper, or_equal, bound);
    return (is_distance || op == UnaryOp::kNegate) &&
           AddBound(x.Operand(0), !is_upper, or_equal, Unary(b_, UnaryOp::kNegate, bound));
  }
  const bool adds = BinaryOpOf(x) == BinaryOp::kAdd;
  if ((!adds && BinaryOpOf(x) != BinaryOp::kSubtract) || x.Operand(0).Varies(kKeys) == x.Operand(1).Varies(kKeys))
    return false;
  const size_t inner = x.Operand(0).Varies(kKeys) ? 0 : 1;
  Value* other = EmitInteger(x.Operand(1 - inner));
  if (other == nullptr) return false;
  if (!adds && inner == 1)
    return AddBound(x.Operand(1), !is_upper, or_equal, Binary(b_, BinaryOp::kSubtract, other, bound));
  return AddBound(x.Operand(inner), is_upper, or_equal,
                  Binary(b_, adds ? BinaryOp::kSubtract : BinaryOp::kAdd, bound, other));
}
// NOLINTEND(misc-no-recursion)

bool KeyLimits::AddTable(const MaskTerm& term, bool holds) {
  if (!term.Varies(kKeys) || term.axes[kKeys] != term.value->type.rank - 1 || term.Varies(kHeads)) return false;
  const std::optional<MaskTables::Table> table = tables_.Find(b_, term.value, holds);
  if (!table) return false;
  Axes axes = term.axes;
  axes[kKeys] = MaskTerm::kNoAxis;
  if (!IsFilledWith(table->firsts, 0)) Limit(/*is_end=*/false, MaskTerm{table->firsts, axes}.Emit(b_));
  Limit(/*is_end=*/true, MaskTerm{table->ends, axes}.Emit(b_));
  return true;
}

void KeyLimits::Limit(bool is_end, Value* limit) {
  Value*& own = is_end ? ends_ : firsts_;
  own = own != nullptr ? Binary(b_, is_end ? BinaryOp::kMinimum : BinaryOp::kMaximum, own, limit) : limit;
  has_gained_ = true;
}

// Returns null for a number so large that moving terms to its side could overflow.
Value* KeyLimits::EmitInteger(const MaskTerm& term) {
  if (std::abs(RepeatedNumber(b_.sizes, term).value_or(0)) > static_cast<double>(kMaxBytes)) return nullptr;
  return Cast(b_, term.BeforeViews(b_.sizes).Emit(b_), DType::kI64);
}

Value* KeyLimits::EmitTruth(const KeyCondition& condition) {
  Value* truth = Cast(b_, condition.term.Emit(b_), DType::kBool);
  return condition.holds ? truth : Unary(b_, UnaryOp::kBitwiseNot, truth);
}

Value* KeyLimits::EmitRest() {
  Value* all = nullptr;
  for (const KeyCondition& condition : rest_)
    all = all != nullptr ? Binary(b_, BinaryOp::kAnd, all, EmitTruth(condition)) : EmitTruth(condition);
  return all;
}

}  // namespace preheat
