#include "prepare/passes/attention_operands.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/operands.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/views.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

constexpr int kMaxViews = 8;
constexpr int kHeadAxis = 1;

// If value = views(x * number), returns views(x) and the number.
WithNumber Unscaled(Builder& b, const Value* value, int views_left) {
  if (const WithNumber scaled = Scaling(value); scaled.x != nullptr) {
    return scaled.x->type.rank == value->type.rank && IsExclusive(value) ? scaled : WithNumber{};
  }
  if (views_left == 0 || !IsExclusive(value) || value->producer->kernel->view == nullptr) return {};
  const WithNumber inner = Unscaled(b, value->producer->input(0), views_left - 1);
  return inner.x != nullptr ? WithNumber{b.AddLike(*value->producer, {inner.x})[0], inner.number} : WithNumber{};
}

// If value = views(cast(x)) for an x of a half type, returns views(x).
Value* Uncast(Builder& b, const Value* value, int views_left) {
  if (const Node* cast = Producer(value, kCast)) return IsHalf(cast->input(0)->type.dtype) ? cast->input(0) : nullptr;
  if (views_left == 0 || value->constant || value->producer == nullptr || value->producer->kernel->view == nullptr)
    return nullptr;
  Value* inner = Uncast(b, value->producer->input(0), views_left - 1);
  return inner != nullptr ? b.AddLike(*value->producer, {inner})[0] : nullptr;
}

// Returns x if `value` repeats each position of x's `axis`, as reshape(broadcast(x with a new axis after that one)).
Value* WithoutRepeats(Rewriter& b, Value* value, int64_t axis) {
  if (const Node* permute = Producer(value, kPermute);
      permute != nullptr && Producer(permute->input(0), kPermute) == nullptr) {
    Value* x = WithoutRepeats(b, permute->input(0), AxesOf(*permute)[axis]);
    return x != nullptr ? b.AddLike(*permute, {x})[0] : nullptr;
  }
  const Node* reshape = Producer(value, kReshape);
  const Node* broadcast = reshape != nullptr ? Producer(reshape->input(0), kBroadcast) : nullptr;
  if (broadcast == nullptr || broadcast->input(0)->type.rank != value->type.rank + 1 ||
      broadcast->output()->type.rank != value->type.rank + 1 || !b.sizes.Of(broadcast->input(0), axis + 1).Is(1)) {
    return nullptr;
  }
  Sizes merged = b.sizes.Of(broadcast->output());
  merged[axis] = merged[axis] * merged[axis + 1];
  merged.erase(merged.begin() + axis + 1);
  if (merged != b.sizes.Of(value)) return nullptr;

  // The broadcast may repeat other axes too.
  Dynamic<BroadcastAttributes> rest(*broadcast);
  rest.Set(rest.sizes.items[axis + 1], 1);
  return Select(b, b.Add(kBroadcast, {broadcast->input(0)}, rest), axis + 1, 0);
}

}  // namespace

Values AttentionOperands(const Node& node) {
  Values operands;
  for (size_t i = 0; i <= attention_input::kKeyEnds; ++i) operands.push_back(node.input(i));
  return operands;
}

Value* AbsorbScale(Rewriter& b, Node& node) {
  if (!node.Is(kAttention)) return nullptr;
  for (const size_t i : {attention_input::kQueries, attention_input::kKeys}) {
    const auto [x, number] = Unscaled(b, node.input(i), kMaxViews);
    Dynamic<AttentionAttributes> attention(node);
    attention.scale *= number;
    if (x == nullptr || !std::isnormal(static_cast<float>(attention.scale))) continue;
    Values operands = AttentionOperands(node);
    operands[i] = x;
    return b.Add(kAttention, operands, attention);
  }
  return nullptr;
}

Value* ReadHalvesInPlace(Rewriter& b, Node& node) {
  if (!node.Is(kAttention) || node.input(attention_input::kKeys)->type.dtype != DType::kF32) return nullptr;
  Values operands = AttentionOperands(node);
  for (const size_t i : {attention_input::kKeys, attention_input::kValues}) {
    operands[i] = Uncast(b, operands[i], kMaxViews);
    if (operands[i] == nullptr) return nullptr;
  }
  return b.AddLike(node, operands)[0];
}

Value* DropRepeatedHeads(Rewriter& b, Node& node) {
  if (!node.Is(kAttention)) return nullptr;
  Values operands = AttentionOperands(node);
  for (const size_t i : {attention_input::kKeys, attention_input::kValues}) {
    operands[i] = WithoutRepeats(b, operands[i], kHeadAxis);
    if (operands[i] == nullptr || !b.ok()) return nullptr;
  }
  const bool alike = b.sizes.Of(operands[attention_input::kKeys], kHeadAxis) ==
                     b.sizes.Of(operands[attention_input::kValues], kHeadAxis);
  return alike ? b.AddLike(node, operands)[0] : nullptr;
}

Value* DropEmptyMask(Rewriter& b, Node& node) {
  if (!node.Is(kAttention) || !IsFilledWith(node.input(attention_input::kMask), 0)) return nullptr;
  Values operands = AttentionOperands(node);
  operands[attention_input::kMask] = nullptr;
  return b.AddLike(node, operands)[0];
}

}  // namespace preheat
