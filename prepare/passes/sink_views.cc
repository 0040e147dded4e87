#include "prepare/passes/sink_views.h"

#include <algorithm>

#include "kernels/portable/conv.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/views.h"
#include "prepare/passes/match.h"
#include "prepare/passes/simplify_views.h"

namespace preheat {
namespace {

bool HasEpilogue(const Node& node) { return node.Is(kConv) || node.Is(kMatMul) || node.Is(kNormalize); }

// A view between a node that could be fused and the elementwise node that reads it.
class View {
 public:
  View(Rewriter& b, const Node& view)
      : b_(b), view_(view), from_(LongAxes(b.sizes.Of(source()))), to_(LongAxes(b.sizes.Of(view.output()))) {
    keeps_axes_ = !view.Is(kPermute) &&
                  std::equal(from_.begin(), from_.end(), to_.begin(), to_.end(), [&](int64_t from, int64_t to) {
                    return b.sizes.Of(source(), from) == b.sizes.Of(view.output(), to);
                  });
  }

  Value* source() const { return view_.input(0); }
  // Whether the view never causes a copy, and so may be moved and repeated freely.
  bool is_free() const { return view_.Is(kPermute) ? AxesOf(view_).back() == source()->type.rank - 1 : keeps_axes_; }

  // Gives another operand of the elementwise node the axes of the source, or returns null.
  Value* Undo(Value* operand) const {
    const int rank = view_.output()->type.rank;
    if (operand == view_.output()) return source();
    if (operand->type.rank == 0) return operand;
    if (view_.Is(kPermute)) return Permute(b_, RaiseRank(b_, operand, rank), Inverse(AxesOf(view_)));
    Dims sizes(source()->type.rank, 1);
    for (const int64_t axis : LongAxes(b_.sizes.Of(operand))) {
      const auto found = std::find(to_.begin(), to_.end(), axis + rank - operand->type.rank);
      if (!keeps_axes_ || found == to_.end()) return nullptr;
      sizes[from_[found - to_.begin()]] = SizeOf(b_, operand, axis);
    }
    return Reshape(b_, operand, sizes);
  }

  // The result's dynamic sizes may come from another operand, so a view that keeps the axes takes them from the result.
  Value* Redo(Value* result) const {
    if (!keeps_axes_) return b_.AddLike(view_, {result})[0];
    Dims sizes(view_.output()->type.rank, 1);
    for (size_t i = 0; i < to_.size(); ++i) sizes[to_[i]] = SizeOf(b_, result, from_[i]);
    return Reshape(b_, result, sizes);
  }

 private:
  Rewriter& b_;
  const Node& view_;
  Axes from_;
  Axes to_;
  bool keeps_axes_;  // The view is a reshape that only adds and drops axes of size 1.
};

// If `for_epilogue`, the operand must come from a layer that nothing else reads. Otherwise the view must be free.
Value* SinkViewOf(Rewriter& b, const Node& node, const Value& operand, bool for_epilogue) {
  const Node* producer = operand.constant ? nullptr : operand.producer;
  if (producer == nullptr || producer->parent != node.parent || operand.type.rank == 0 ||
      !SameShape(operand.type.shape(), node.output()->type.shape()) ||
      !(producer->Is(kPermute) || (producer->kernel->view != nullptr && OnlyReshapes(b.sizes, *producer)))) {
    return nullptr;
  }
  const Value& source = *producer->input(0);
  const Node* layer = source.constant ? nullptr : source.producer;
  if (layer == nullptr || !IsFloat(source.type.dtype) || source.type.dynamism != operand.type.dynamism) return nullptr;
  const View view(b, *producer);
  if (for_epilogue ? !HasEpilogue(*layer) || !IsExclusive(&operand) || !IsExclusive(&source)
                   : !view.is_free() || !(HasEpilogue(*layer) || layer->kernel->elementwise)) {
    return nullptr;
  }
  Values operands;
  for (Value* input : node.inputs) {
    operands.push_back(view.Undo(input));
    if (operands.back() == nullptr) return nullptr;
  }
  Value* result = b.AddLike(node, operands)[0];
  return b.ok() ? view.Redo(result) : nullptr;
}

template <bool kForEpilogue>
Value* SinkView(Rewriter& b, Node& node) {
  if (!node.kernel->elementwise || !node.dynamic_words.empty()) return nullptr;
  // A node that could already join an epilogue stays where it is.
  const auto is_joinable = [&](const Value* input) {
    return IsExclusive(input) && HasEpilogue(*input->producer) &&
           SameShape(input->type.shape(), node.output()->type.shape());
  };
  if (std::any_of(node.inputs.begin(), node.inputs.end(), is_joinable)) return nullptr;
  for (const Value* operand : node.inputs) {
    if (Value* sunk = SinkViewOf(b, node, *operand, kForEpilogue)) return sunk;
  }
  return nullptr;
}

}  // namespace

Error SinkViews(Graph& graph, Method& method) {
  return ApplyRules(graph, method, ViewRules(), {SinkView<true>, SinkView<false>});
}

}  // namespace preheat
