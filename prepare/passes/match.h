// The questions that rules ask of a graph. Each takes null for a value, and then finds nothing, so they can be nested.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "prepare/graph/ops.h"
#include "prepare/passes/rewrite.h"

namespace preheat {

// Whether `value` is computed, and has a single use, which is in its producer's region.
bool IsExclusive(const Value* value);

// The conv or matmul that computes an exclusive value and has no activation yet.
Node* FusableGemm(const Value* value);

// x, if value = op(x).
Value* UnaryOperand(const Value* value, UnaryOp op);

// x and y, if value = op(x, y) without an activation. Otherwise two nulls.
using Pair = std::array<Value*, 2>;
Pair BinaryOperands(const Value* value, BinaryOp op);
// The same in both orders.
std::array<Pair, 2> EitherOrder(const Value* value, BinaryOp op);

// The elements of a real constant, in row-major order.
std::optional<std::vector<double>> Elements(const Value* constant);
// That of a real constant with one element, of any rank.
std::optional<double> Number(const Value* constant);
// Whether this is a constant, or a broadcast of one, that holds nothing else.
bool IsFilledWith(const Value* value, double number);

// Whether this is a real constant without any infinity or NaN. It reads every element.
bool IsFiniteConstant(const Value* value);

// value = x op number
struct WithNumber {
  Value* x = nullptr;
  double number = 0;
};
// The number may come first in an addition or a multiplication.
WithNumber NumberOperand(const Value* value, BinaryOp op);
// value = x * number, however that is spelled. Only for floats.
WithNumber Scaling(const Value* value);

Axes AxesOf(const Node& permute);
Axes Inverse(const Axes& axes);

// Whether a node gives its input's elements in their order: a reshape, or a view that only adds, drops or moves axes
// of size 1.
bool OnlyReshapes(SizeFacts& sizes, const Node& node);
// The sizes that make a reshape equal to such a node, if they can be had without new nodes.
std::optional<Dims> ReshapeSizes(SizeFacts& sizes, const Node& node);

inline Dims DimsOf(Span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

}  // namespace preheat
