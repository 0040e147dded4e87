#include "prepare/passes/propagate_channels_last.h"

#include <algorithm>

#include "kernels/portable/concat.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_elementwise.h"
#include "kernels/portable/softmax.h"
#include "kernels/portable/views.h"
#include "prepare/passes/match.h"
#include "prepare/passes/simplify_views.h"

namespace preheat {
namespace {

// Matches value = permute(source, axes) if that moves the last axis. Other permutes cost the kernels nothing.
struct Permuted {
  explicit Permuted(const Value* value) {
    const Node* permute = Producer(value, kPermute);
    if (permute == nullptr || value->type.rank < 2 || AxesOf(*permute).back() == value->type.rank - 1) return;
    source = permute->input(0);
    axes = AxesOf(*permute);
  }

  // Permutes another operand of the same node into the source's axis order.
  Value* Undo(Builder& b, Value* operand) const {
    if (operand == nullptr || operand->type.rank == 0) return operand;
    return Permute(b, RaiseRank(b, operand, source->type.rank), Inverse(axes));
  }

  // Applies the permute to a result from which the source axes in the bit set `dropped` have been removed.
  Value* RedoWithout(Builder& b, Value* result, uint64_t dropped) const {
    Axes kept;
    for (const int64_t axis : axes) {
      if ((dropped >> axis & 1) == 0) kept.push_back(axis - __builtin_popcountll(dropped & ((1U << axis) - 1)));
    }
    return Permute(b, result, kept);
  }

  Value* source = nullptr;
  Axes axes;
};

int64_t ComputedElements(const Value* operand) {
  return operand == nullptr || operand->constant ? 0 : operand->type.ElementCount();
}

bool IsPositionwise(const Node& node) {
  if (node.Is(kQuantize)) return node.attributes<QuantizeAttributes>().group_size == 0;
  if (!node.Is(kDequantize)) return node.kernel->elementwise || node.Is(kLookUp);
  const auto dequantize = node.attributes<DequantizeAttributes>();
  return dequantize.group_size == 0 && dequantize.packed_bits == 0;
}

// Sinks the permute of the largest operand through an elementwise node. It declines if an equally large operand is a
// conv or matmul, which could take the node as its residual instead.
Value* ThroughElementwise(Rewriter& b, Node& node) {
  if (!IsPositionwise(node) || !node.dynamic_words.empty()) return nullptr;
  int64_t max_elements = 0;
  for (const Value* operand : node.inputs) max_elements = std::max(max_elements, ComputedElements(operand));
  const Value* leader = nullptr;
  for (const Value* operand : node.inputs) {
    if (operand == nullptr || ComputedElements(operand) < max_elements) continue;
    if (FusableGemm(operand) != nullptr) return nullptr;
    const bool permuted = operand->type.rank == node.output()->type.rank && Permuted(operand).source != nullptr;
    if (leader == nullptr && permuted) leader = operand;
  }
  if (leader == nullptr) return nullptr;
  const Permuted x(leader);
  Values operands;
  for (Value* operand : node.inputs) {
    const bool is_table = node.Is(kLookUp) && !operands.empty();
    operands.push_back(is_table ? operand : x.Undo(b, operand));
  }
  return Permute(b, b.AddLike(node, operands)[0], x.axes);
}

// Sinks a permute through a concat, if at least half of the computed elements come through equal permutes.
Value* ThroughConcat(Rewriter& b, Node& node) {
  if (!node.Is(kConcat)) return nullptr;
  for (const Value* candidate : node.inputs) {
    const Permuted x(candidate);
    if (x.source == nullptr) continue;
    int64_t lead = 0;
    for (const Value* part : node.inputs) lead += (Permuted(part).axes == x.axes ? 1 : -1) * ComputedElements(part);
    if (lead < 0) continue;
    Values parts;
    for (Value* part : node.inputs) parts.push_back(x.Undo(b, part));
    return Permute(b, Concat(b, parts, x.axes[node.attributes<AxisAttributes>().axis]), x.axes);
  }
  return nullptr;
}

template <typename Attributes>
Value* AlongSourceAxis(Rewriter& b, const Node& node, const Permuted& x) {
  Dynamic<Attributes> attributes(node);
  attributes.axis = x.axes[attributes.axis];
  return b.Add(*node.kernel, {x.source, node.input(1)}, attributes);
}

// Reorders an attribute list that has an item for each axis into the source's axis order.
template <typename Attributes>
void Reorder(Dynamic<Attributes>& attributes, IntList& list, const Permuted& x) {
  const Dims items = attributes.Get(list);
  Dims reordered;
  for (const int64_t axis : Inverse(x.axes)) reordered.push_back(items[axis]);
  attributes.Set(list, reordered);
}

Value* ThroughReduce(Rewriter& b, const Node& node, const Permuted& x) {
  auto reduce = node.attributes<ReduceAttributes>();
  const int64_t old_axes = std::exchange(reduce.axes, 0);
  for (size_t axis = 0; axis < x.axes.size(); ++axis) reduce.axes |= (old_axes >> axis & 1) << x.axes[axis];
  return x.RedoWithout(b, b.Add(kReduce, {x.source}, reduce), reduce.keep_axes != 0 ? 0 : reduce.axes);
}

// Sinks a permute through an unsqueeze. In the source, the new axis goes after the one that precedes it in the result.
Value* ThroughUnsqueeze(Rewriter& b, const Node& node, const Permuted& x) {
  const int64_t place = node.attributes<AxisAttributes>().axis;
  const int64_t source_place = place == 0 ? 0 : x.axes[place - 1] + 1;
  Axes axes = x.axes;
  for (int64_t& axis : axes) axis += axis >= source_place ? 1 : 0;
  axes.insert(axes.begin() + place, source_place);
  return Permute(b, Unsqueeze(b, x.source, source_place), axes);
}

// Some axes of a reshape's input, and the axes of its result that hold the same elements.
struct AxisGroup {
  Axes source_axes;  // Axes of size 1 are left out.
  Axes result_axes;
};

// Splits a reshape into groups, or returns none if the sizes may not match. An axis of size 1 joins the previous group.
std::vector<AxisGroup> GroupAxes(const Sizes& source, const Axes& order, const Sizes& result) {
  Axes input;
  std::copy_if(order.begin(), order.end(), std::back_inserter(input),
               [&](int64_t axis) { return !source[axis].Is(1); });
  std::vector<AxisGroup> groups(1);
  Size taken;
  Size given;
  auto next = input.begin();
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (!result[axis].Is(1) && taken == given && !groups.back().source_axes.empty()) groups.emplace_back();
    groups.back().result_axes.push_back(static_cast<int64_t>(axis));
    given = given * result[axis];
    while (next != input.end() && !Quotient(taken, given)) {
      groups.back().source_axes.push_back(*next);
      taken = taken * source[*next++];
    }
  }
  const bool matches = next == input.end() && taken == given && !input.empty() && taken.factor > 0;
  return matches ? groups : std::vector<AxisGroup>();
}

// Sinks a permute through a reshape, by putting the groups of axes in the source's order. A permute remains before the
// reshape only if it interleaves axes, as a pixel shuffle or a channel shuffle does.
Value* ThroughReshape(Rewriter& b, const Node& node, const Permuted& x) {
  const std::optional<Dims> dims = ReshapeSizes(b.sizes, node);
  const Sizes& source = b.sizes.Of(x.source);
  std::vector<AxisGroup> groups = GroupAxes(source, x.axes, b.sizes.Of(node.output()));
  if (!dims || groups.empty()) return nullptr;
  const auto earlier = [](const AxisGroup& first, const AxisGroup& second) {
    return *std::min_element(first.source_axes.begin(), first.source_axes.end()) <
           *std::min_element(second.source_axes.begin(), second.source_axes.end());
  };
  if (std::is_sorted(groups.begin(), groups.end(), earlier)) return nullptr;
  std::sort(groups.begin(), groups.end(), earlier);

  Axes gathered;
  Axes result_order;
  for (const AxisGroup& group : groups) {
    gathered.insert(gathered.end(), group.source_axes.begin(), group.source_axes.end());
    result_order.insert(result_order.end(), group.result_axes.begin(), group.result_axes.end());
  }
  for (size_t axis = 0; axis < source.size(); ++axis) {
    if (source[axis].Is(1)) gathered.insert(gathered.begin() + static_cast<int64_t>(axis), static_cast<int64_t>(axis));
  }
  Dims sizes;
  for (const int64_t axis : result_order) sizes.push_back((*dims)[axis]);
  return Permute(b, Reshape(b, Permute(b, x.source, gathered), sizes), Inverse(result_order));
}

// Sinks a permute through a node that has one tensor operand and attributes that name axes.
Value* ThroughAxisOperator(Rewriter& b, Node& node) {
  const Permuted x(node.input(0));
  if (x.source == nullptr) return nullptr;
  if (node.Is(kReshape)) return ThroughReshape(b, node, x);
  if (node.Is(kUnsqueeze)) return ThroughUnsqueeze(b, node, x);
  if (node.Is(kReduce)) return ThroughReduce(b, node, x);
  if (node.Is(kSlice)) return Permute(b, AlongSourceAxis<SliceAttributes>(b, node, x), x.axes);
  if (node.Is(kSoftmax)) return Permute(b, AlongSourceAxis<SoftmaxAttributes>(b, node, x), x.axes);
  if (node.Is(kGather) && node.inputs.size() == 2 && node.input(1)->type.rank == 1) {
    return Permute(b, AlongSourceAxis<Indexing>(b, node, x), x.axes);
  }
  if (node.Is(kSelect)) {
    const uint64_t dropped = 1U << x.axes[node.attributes<SelectAttributes>().axis];
    return x.RedoWithout(b, AlongSourceAxis<SelectAttributes>(b, node, x), dropped);
  }
  if (node.Is(kPad)) {
    Dynamic<PadAttributes> pad(node);
    Reorder(pad, pad.before, x);
    Reorder(pad, pad.after, x);
    return Permute(b, b.Add(kPad, {x.source, node.input(1)}, pad), x.axes);
  }
  if (node.Is(kBroadcast) && node.output()->type.rank == x.source->type.rank) {
    Dynamic<BroadcastAttributes> broadcast(node);
    Reorder(broadcast, broadcast.sizes, x);
    return Permute(b, b.Add(kBroadcast, {x.source}, broadcast), x.axes);
  }
  return nullptr;
}

}  // namespace

Error PropagateChannelsLast(Graph& graph, Method& method) {
  return ApplyRules(graph, method, ViewRules(), {ThroughElementwise, ThroughConcat, ThroughAxisOperator});
}

}  // namespace preheat
