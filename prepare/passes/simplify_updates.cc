#include "prepare/passes/simplify_updates.h"

#include <cmath>

#include "kernels/portable/copy.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/slice_update.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

bool IsStaticUpdate(const Node& node) {
  return node.Is(kSliceUpdate) && node.dynamic_words.empty() && node.input(0)->type.is_static() &&
         node.input(1)->type.is_static();
}

// Returns the scalar that fills `value`, if that is a broadcast of one, or a slice of such a broadcast.
Value* FillerOf(const Value* value) {
  while (const Node* slice = Producer(value, kSlice)) value = slice->input(0);
  const Node* broadcast = Producer(value, kBroadcast);
  return broadcast != nullptr && broadcast->input(0)->type.rank == 0 ? broadcast->input(0) : nullptr;
}

// Whether the pad adds only this filler, by amounts that are known and not negative.
bool OnlyAdds(const Node& node, const Value* filler) {
  const auto pad = node.attributes<PadAttributes>();
  bool adds = pad.mode == PadMode::kConstant && node.dynamic_words.empty() && node.input(1) == filler;
  for (int axis = 0; axis < pad.before.count; ++axis)
    adds = adds && std::min(pad.before.items[axis], pad.after.items[axis]) >= 0;
  return adds;
}

Value* UpdateOfFillerAsPad(Rewriter& b, Node& node) {
  Value* filler = IsStaticUpdate(node) ? FillerOf(node.input(0)) : nullptr;
  if (filler == nullptr) return nullptr;
  const auto update = node.attributes<SliceUpdateAttributes>();
  Value* x = node.input(1);
  const int64_t rest = node.output()->type.sizes[update.axis] - x->type.sizes[update.axis];
  if (update.step != 1 || update.start < 0 || update.start > rest) return nullptr;
  if (const std::optional<double> number = Number(filler); number == 0 && !std::signbit(*number)) filler = nullptr;
  PadAttributes pad{PadMode::kConstant, {}, {}};
  pad.before.count = pad.after.count = x->type.rank;
  if (const Node* inner = ExclusiveProducer(x, kPad); inner != nullptr && OnlyAdds(*inner, filler)) {
    pad = inner->attributes<PadAttributes>();
    x = inner->input(0);
  }
  pad.before.items[update.axis] += update.start;
  pad.after.items[update.axis] += rest - update.start;
  return b.Add(kPad, {x, filler}, pad);
}

Value* CopyOwnSlice(Rewriter& b, Node& node) {
  const Node* slice = IsStaticUpdate(node) ? Producer(node.input(1), kSlice) : nullptr;
  if (slice == nullptr || slice->input(0) != node.input(0) ||
      node.input(1)->type.ElementCount() > node.input(0)->type.ElementCount() / 4) {
    return nullptr;
  }
  return b.AddLike(node, {node.input(0), b.Add(kCopy, {node.input(1)})})[0];
}

}  // namespace

Error SimplifyUpdates(Graph& graph, Method& method) {
  if (!graph.MayHave({&kSliceUpdate})) return {};
  return ApplyRules(graph, method, {UpdateOfFillerAsPad, CopyOwnSlice});
}

}  // namespace preheat
