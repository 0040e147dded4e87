// Pattern matching helpers for rules. Each accepts a null value and then finds nothing, so calls can be nested.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "prepare/graph/ops.h"
#include "prepare/passes/rewrite.h"

namespace preheat {

// Whether `value` is computed, and has a single use, which is in its producer's region.
bool IsExclusive(const Value* value);

// Returns the conv or matmul that computes `value`, if the value has a single use and the node no activation yet.
Node* FusableGemm(const Value* value);

// Returns x if value = op(x), and otherwise null.
Value* UnaryOperand(const Value* value, UnaryOp op);

// BinaryOperands returns x and y if value = op(x, y) without an activation, and otherwise two nulls.
using Pair = std::array<Value*, 2>;
Pair BinaryOperands(const Value* value, BinaryOp op);
// Returns the result of BinaryOperands in both orders, for matching a commutative operation.
std::array<Pair, 2> EitherOrder(const Value* value, BinaryOp op);

// Returns the elements of a real constant in row-major order, unless it has more than four million.
std::optional<std::vector<double>> Elements(const Value* constant);
// Returns the element of a real constant that has exactly one, whatever its rank.
std::optional<double> Number(const Value* constant);
// Whether `value` is a constant, or a broadcast of one, whose elements all equal `number`.
bool IsFilledWith(const Value* value, double number);

// Whether this is a real constant without any infinity or NaN. It reads every element.
bool IsFiniteConstant(const Value* value);

// The operands of a binary node of which one is a constant number. If there is no match, x is null.
struct WithNumber {
  Value* x = nullptr;
  double number = 0;
};
// Matches value = x op number. In an addition or a multiplication, the number may also come first.
WithNumber NumberOperand(const Value* value, BinaryOp op);
// Matches a float value = x * number, whether it is written as a multiplication or as a division.
WithNumber Scaling(const Value* value);

Axes AxesOf(const Node& permute);
Axes Inverse(const Axes& axes);

// Lists the axes whose size may differ from 1, of symbolic Sizes or of a type's shape.
template <typename Shape>
Axes LongAxes(const Shape& sizes) {
  Axes axes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!Size{sizes[axis]}.Is(1)) axes.push_back(static_cast<int64_t>(axis));
  }
  return axes;
}

// Whether a node gives its input's elements in their order: a reshape, or a view that only adds, drops or moves axes
// of size 1.
bool OnlyReshapes(SizeFacts& sizes, const Node& node);
// Returns the sizes of a reshape that equals `node`, if OnlyReshapes holds and they need no new nodes.
std::optional<Dims> ReshapeSizes(SizeFacts& sizes, const Node& node);

inline Dims DimsOf(Span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

}  // namespace preheat
