#include "prepare/targets/cpu/recognize_rotations.h"

#include <algorithm>

#include "kernels/cpu/attention/rotate.h"
#include "kernels/portable/concat.h"
#include "kernels/portable/views.h"
#include "prepare/passes/match.h"

namespace preheat {
namespace {

// Gives the two parts, if `value` joins two along its last axis.
Pair JoinedParts(const Value* value) {
  const Node* concat = value != nullptr ? Producer(value, kConcat) : nullptr;
  if (concat == nullptr || concat->inputs.size() != 2 ||
      concat->attributes<AxisAttributes>().axis != value->type.rank - 1) {
    return {};
  }
  return {concat->input(0), concat->input(1)};
}

// Gives x, if value = x[..., start:stop] and x has `size` elements on that axis, or at most that many.
Value* Sliced(const Value* value, int64_t start, int64_t stop, int64_t size) {
  const Node* node = value != nullptr ? Producer(value, kSlice) : nullptr;
  if (node == nullptr || !node->dynamic_words.empty()) return nullptr;
  const auto slice = node->attributes<SliceAttributes>();
  Value* x = node->input(0);
  const bool fits = slice.axis == x->type.rank - 1 && x->type.size(-1) == size && slice.step == 1 &&
                    slice.start == start && std::min(slice.stop, size) == stop;
  return fits ? x : nullptr;
}

// Gives the other factor, if value = factor * other.
Value* Cofactor(const Value* value, const Value* factor) {
  for (const auto& [first, second] : EitherOrder(value, BinaryOp::kMultiply)) {
    if (first == factor) return second;
  }
  return nullptr;
}

// The kernel does not repeat a table along a row, nor x at all. With dynamic shapes its rule would say so only in a
// call.
Value* AddRotation(Rewriter& b, const Node& node, Value* x, Value* cos, Value* sin, bool interleaved) {
  const int64_t width = x->type.size(interleaved ? -2 : -1);
  const auto spans_a_row = [&](const Value* table) { return table->type.rank > 0 && table->type.size(-1) == width; };
  if (!spans_a_row(cos) || !spans_a_row(sin) || !SameShape(x->type.shape(), node.output()->type.shape()))
    return nullptr;
  return b.Add(kRotate, {x, cos, sin}, RotateAttributes{interleaved ? 1 : 0});
}

Value* FromHalves(Rewriter& b, Node& node) {
  for (const auto& [straight, crossed] : EitherOrder(node.output(), BinaryOp::kAdd)) {
    for (const auto& [swapped, sin] : EitherOrder(crossed, BinaryOp::kMultiply)) {
      const auto [negated, first_half] = JoinedParts(swapped);
      if (negated == nullptr) continue;
      const int64_t half = first_half->type.size(-1);
      Value* x = Sliced(first_half, 0, half, 2 * half);
      if (x == nullptr || x != Sliced(UnaryOperand(negated, UnaryOp::kNegate), half, 2 * half, 2 * half)) continue;
      Value* cos = Cofactor(straight, x);
      // The slices are halves only at this size. The shape rule holds x to that of the cosines.
      if (cos == nullptr || cos->type.rank == 0) continue;
      if (b.sizes.Of(x, -1).Is(2 * half) || b.sizes.Of(cos, -1).Is(2 * half)) {
        return AddRotation(b, node, x, cos, sin, /*interleaved=*/false);
      }
    }
  }
  return nullptr;
}

// Gives x, if `value` is x with a last axis of size 1 added (1) or dropped (-1).
Value* BeforeUnitAxis(Rewriter& b, Value* value, int added) {
  const Node* view = value != nullptr && !value->constant ? value->producer : nullptr;
  if (view == nullptr || !(view->Is(kReshape) || OnlyReshapes(b.sizes, *view))) return nullptr;
  Value* x = view->input(0);
  const Sizes longer = b.sizes.Of(added > 0 ? value : x);
  const Sizes shorter = b.sizes.Of(added > 0 ? x : value);
  if (longer.size() != shorter.size() + 1 || !longer.back().Is(1)) return nullptr;
  // The numbers of elements are equal, so one axis needs no proof.
  int unproven = 0;
  for (size_t axis = 0; axis < shorter.size(); ++axis) unproven += longer[axis] != shorter[axis] ? 1 : 0;
  return unproven <= 1 ? x : nullptr;
}

// Gives x[..., 2], if value = x[..., index].
Value* PairsOf(Rewriter& b, Value* value, int64_t index) {
  const Node* node = value != nullptr ? Producer(value, kSelect) : nullptr;
  if (Value* x = Sliced(BeforeUnitAxis(b, value, -1), index, index + 1, 2); x != nullptr || node == nullptr) return x;
  const auto select = node->attributes<SelectAttributes>();
  Value* x = node->input(0);
  const bool fits = node->dynamic_words.empty() && select.axis == x->type.rank - 1 && select.index == index;
  return fits ? x : nullptr;
}

Value* FromPairs(Rewriter& b, Node& node) {
  const auto [real, imaginary] = JoinedParts(node.output());
  const auto [real_cos, imaginary_sin] = BinaryOperands(BeforeUnitAxis(b, real, 1), BinaryOp::kSubtract);
  for (const auto& [first, cos] : EitherOrder(real_cos, BinaryOp::kMultiply)) {
    Value* x = PairsOf(b, first, 0);
    if (x == nullptr || x->type.rank < 2 || !b.sizes.Of(x, -1).Is(2)) continue;
    for (const auto& [second, sin] : EitherOrder(imaginary_sin, BinaryOp::kMultiply)) {
      if (PairsOf(b, second, 1) != x) continue;
      for (const auto& [one, other] : EitherOrder(BeforeUnitAxis(b, imaginary, 1), BinaryOp::kAdd)) {
        if (one != nullptr && Cofactor(one, first) == sin && Cofactor(other, second) == cos) {
          return AddRotation(b, node, x, cos, sin, /*interleaved=*/true);
        }
      }
    }
  }
  return nullptr;
}

}  // namespace

Error RecognizeRotations(Graph& graph, Method& method) {
  if (!graph.MayHave({&kConcat})) return {};
  return ApplyRules(graph, method, {}, {FromHalves, FromPairs});
}

}  // namespace preheat
