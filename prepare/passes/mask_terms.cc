#include "prepare/passes/mask_terms.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/tasks.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/views.h"
#include "prepare/graph/evaluate.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr int kMaxSteps = 16;

std::optional<MaskTerm> BeforeView(SizeFacts& sizes, const MaskTerm& term) {
  if (term.ComputedBy(kBroadcast) != nullptr) return term.Operand(0);
  const Node* node = term.value->producer;
  if (node == nullptr || !(node->Is(kPermute) || node->Is(kReshape) || node->Is(kUnsqueeze) || node->Is(kSelect)))
    return std::nullopt;
  Value* x = node->input(0);
  Axes sources(term.value->type.rank, MaskTerm::kNoAxis);
  if (node->Is(kPermute)) {
    sources = AxesOf(*node);
  } else {
    const Axes from = LongAxes(x->type.shape());
    const Axes to = LongAxes(term.value->type.shape());
    if (from.size() != to.size()) return std::nullopt;
    for (size_t i = 0; i < to.size(); ++i) {
      if (x->type.sizes[from[i]] != term.value->type.sizes[to[i]]) return std::nullopt;
      // Two dynamic sizes with one bound may trade places in a reshape.
      if (node->Is(kReshape) && to.size() > 1 && sizes.Of(x, from[i]) != sizes.Of(term.value, to[i]))
        return std::nullopt;
      sources[to[i]] = from[i];
    }
  }
  MaskTerm before{x, term.axes};
  for (int64_t& axis : before.axes) axis = axis == MaskTerm::kNoAxis ? axis : sources[axis];
  return before;
}

}  // namespace

MaskTerm MaskTerm::Of(Value* value, size_t rank) {
  MaskTerm term{value, Axes(rank, kNoAxis)};
  for (const int64_t axis : LongAxes(value->type.shape())) term.axes[axis + rank - value->type.rank] = axis;
  return term;
}

const Node* MaskTerm::ComputedBy(const Kernel& kernel) const {
  return value->producer != nullptr && value->producer->Is(kernel) ? value->producer : nullptr;
}

MaskTerm MaskTerm::Operand(size_t index) const {
  Value* operand = value->producer->input(index);
  const MaskTerm aligned = Of(operand, value->type.rank);
  MaskTerm term{operand, axes};
  for (int64_t& axis : term.axes) axis = axis == kNoAxis ? axis : aligned.axes[axis];
  return term;
}

MaskTerm MaskTerm::BeforeViews(SizeFacts& sizes) const {
  MaskTerm term = *this;
  for (int step = 0; step < kMaxSteps; ++step) {
    std::optional<MaskTerm> before = BeforeView(sizes, term);
    if (!before) break;
    term = std::move(*before);
  }
  return term;
}

Value* MaskTerm::Emit(Builder& b) const {
  if (value->type.rank == static_cast<int>(axes.size()) && Of(value, axes.size()).axes == axes) return value;
  Dims sizes;
  Axes order;
  for (const int64_t axis : axes) {
    sizes.push_back(axis == kNoAxis ? 1 : SizeOf(b, value, axis));
    if (axis != kNoAxis) order.push_back(axis);
  }
  if (std::is_sorted(order.begin(), order.end())) return Reshape(b, value, sizes);
  for (int axis = 0; axis < value->type.rank; ++axis) {
    if (value->type.sizes[axis] == 1) order.push_back(axis);
  }
  return Reshape(b, Permute(b, value, order), sizes);
}

std::vector<MaskTerm> AddendsOf(SizeFacts& sizes, Value* mask) {
  std::vector<MaskTerm> pending = {MaskTerm::Of(mask, score_axis::kCount)};
  std::vector<MaskTerm> addends;
  for (int step = 0; !pending.empty(); ++step) {
    const MaskTerm term = pending.back().BeforeViews(sizes);
    pending.pop_back();
    const Node* cast = term.ComputedBy(kCast);
    const Node* binary = term.ComputedBy(kBinary);
    const bool widens = cast != nullptr && IsHalf(cast->input(0)->type.dtype) && !IsHalf(term.value->type.dtype);
    const bool adds = binary != nullptr && binary->attributes<BinaryAttributes>().op == BinaryOp::kAdd &&
                      binary->attributes<BinaryAttributes>().activation.op == UnaryOp::kIdentity;
    if (step >= kMaxSteps || !(widens || adds)) {
      addends.push_back(term);
      continue;
    }
    if (adds) pending.push_back(term.Operand(1));
    pending.push_back(term.Operand(0));
  }
  return addends;
}

bool IsModerate(const Value* value) {
  constexpr double kLargest = 1e20;
  for (int step = 0; step < kMaxSteps && value->producer != nullptr; ++step) {
    if (value->producer->kernel->view == nullptr && !value->producer->Is(kGather)) break;
    value = value->producer->input(0);
  }
  if (!value->constant) return false;
  const Expected<Evaluated> evaluated = Evaluate(*value);
  bool is_moderate = evaluated.ok();
  if (is_moderate) ForEachValue<double>(evaluated->tensor, [&](double x) { is_moderate &= std::abs(x) <= kLargest; });
  return is_moderate;
}

}  // namespace preheat
