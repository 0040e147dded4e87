// Operators that join, split, pad, repeat or reorder tensors.

#include <algorithm>
#include <cmath>

#include "kernels/portable/pad.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/movement.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

void LowerCat(OpCall& op) {
  const TensorType& declared = op.declared();
  Values parts;
  for (Value* part : RequiredTensors(op, 0)) {
    // PyTorch allows a tensor of shape [0] to be concatenated with tensors of any rank.
    const bool skipped = part->type.rank == 1 && part->type.sizes[0] == 0 && part->type.is_static();
    if (!skipped) parts.push_back(Convert(op.b, part, declared.dtype));
  }
  op.Return(parts.empty() ? Broadcast(op.b, op.b.Integer(0, declared.dtype), {0}) : Concat(op.b, parts, op.Int(1)));
}

void LowerStack(OpCall& op) {
  Values parts = RequiredTensors(op, 0);
  for (Value*& part : parts) part = Unsqueeze(op.b, Convert(op.b, part, op.declared().dtype), op.Int(1));
  op.Return(Concat(op.b, parts, op.Int(1)));
}

void Split(OpCall& op, const Dims& lengths) {
  Dim start = 0;
  for (const Dim& length : lengths) {
    const Dim stop = Compute(op.b, BinaryOp::kAdd, start, length);
    op.Return(Slice(op.b, op.Tensor(0), op.Int(2), start, stop));
    start = stop;
  }
}

void LowerSplit(OpCall& op) { Split(op, Dims(op.declared_count(), op.GetDim(1))); }

void LowerSplitWithSizes(OpCall& op) { Split(op, op.GetDims(1)); }

void LowerUnbind(OpCall& op) {
  for (size_t i = 0; i < op.declared_count(); ++i) {
    op.Return(Select(op.b, op.Tensor(0), op.Int(1), static_cast<int64_t>(i)));
  }
}

// Pads argument 0. Argument 1 lists the amounts as (before, after) pairs, starting from the last axis.
void Pad(OpCall& op, PadMode mode, Value* value) {
  Value* x = op.Tensor(0);
  const Dims amounts = op.GetDims(1);
  const size_t rank = x->type.rank;
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * rank) {
    return op.Return(op.b.Fail(BadModel("{} amounts cannot pad a tensor of rank {}", amounts.size(), rank)));
  }
  Dynamic<PadAttributes> pad;
  pad.mode = mode;
  pad.before.count = pad.after.count = x->type.rank;
  for (size_t i = 0; i < amounts.size() / 2; ++i) {
    pad.Set(pad.before.items[rank - 1 - i], amounts[2 * i]);
    pad.Set(pad.after.items[rank - 1 - i], amounts[2 * i + 1]);
  }
  const bool pads = std::any_of(amounts.begin(), amounts.end(), [](const Dim& amount) { return !amount.Is(0); });
  op.Return(pads ? op.b.Add(kPad, {x, value}, pad) : x);
}

void LowerConstantPad(OpCall& op) {
  Value* number = op.Number(2);
  const std::optional<Estimate>& known = number->estimate;
  const bool zero = known && known->exact && known->real == 0 && !std::signbit(known->real);
  Pad(op, PadMode::kConstant, zero ? nullptr : Convert(op.b, number, op.Tensor(0)->type.dtype));
}

void LowerReflectionPad(OpCall& op) { Pad(op, PadMode::kReflect, nullptr); }

void LowerReplicationPad(OpCall& op) { Pad(op, PadMode::kReplicate, nullptr); }

// Lowers repeat by broadcasting a new axis before each repeated axis, and then merging each pair.
void LowerRepeat(OpCall& op) {
  Builder& b = op.b;
  const Dims counts = op.GetDims(1);
  Value* x = op.Tensor(0);
  if (counts.size() < static_cast<size_t>(x->type.rank) || counts.size() > kMaxRank) {
    return op.Return(b.Fail(BadModel("{} counts cannot repeat a tensor of rank {}", counts.size(), x->type.rank)));
  }
  x = RaiseRank(b, x, static_cast<int>(counts.size()));
  Dims sizes = ShapeOf(b, x);
  Dims spread = sizes;
  for (auto axis = static_cast<int64_t>(sizes.size()) - 1; axis >= 0; --axis) {
    Dim count = counts[axis];
    if (count.Is(1)) continue;
    if (count.known() && count.estimate < 0) b.Fail(BadModel("an axis cannot be repeated {} times", count.estimate));
    if (!count.known() && !count.value->estimate) count.estimate = op.declared().sizes[axis];
    if (sizes[axis].Is(1)) {
      spread[axis] = count;
    } else {
      x = Unsqueeze(b, x, axis);
      spread.insert(spread.begin() + axis, count);
    }
    sizes[axis] = Compute(b, BinaryOp::kMultiply, sizes[axis], count);
  }
  op.Return(Reshape(b, Broadcast(b, x, spread), sizes));
}

void LowerFlip(OpCall& op) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  for (const int64_t axis : op.Ints(1)) {
    const Dim last = Compute(b, BinaryOp::kSubtract, SizeOf(b, x, axis), 1);
    if (!last.Is(0)) x = Take(b, x, NormalizeAxis(b, axis, x->type.rank), Iota(b, last, -1, -1));
  }
  op.Return(x);
}

Value* Roll(Builder& b, Value* x, int64_t axis, const Dim& shift) {
  const Dim size = SizeOf(b, x, axis);
  if (size.Is(0) || size.Is(1) || shift.Is(0)) return x;
  if (size.known() && shift.known()) {
    const int64_t cut = size.estimate - Compute(b, BinaryOp::kRemainder, shift, size).estimate;
    return cut == size.estimate ? x : Concat(b, {Slice(b, x, axis, cut, kEnd), Slice(b, x, axis, 0, cut)}, axis);
  }
  // A dynamic roll is a gather, because two slices would not reach their upper bounds when the axis reaches its own.
  Value* sources = Binary(b, BinaryOp::kSubtract, Iota(b, 0, size), b.Scalar(shift));
  return Take(b, x, NormalizeAxis(b, axis, x->type.rank), Binary(b, BinaryOp::kRemainder, sources, b.Scalar(size)));
}

void LowerRoll(OpCall& op) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  const Dims shifts = op.GetDims(1);
  const Axes axes = op.Ints(2);
  if (shifts.size() != std::max<size_t>(axes.size(), 1)) {
    return op.Return(b.Fail(BadModel("{} shifts are given for {} axes", shifts.size(), axes.size())));
  }
  if (axes.empty()) return op.Return(Reshape(b, Roll(b, Flatten(b, x), 0, shifts[0]), ShapeOf(b, x)));
  for (size_t i = 0; i < axes.size(); ++i) x = Roll(b, x, axes[i], shifts[i]);
  op.Return(x);
}

void Triangle(OpCall& op, bool lower) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  Value* rows = Unsqueeze(b, Iota(b, 0, SizeOf(b, x, -2)), 1);
  Value* diagonals = Binary(b, BinaryOp::kSubtract, Iota(b, 0, SizeOf(b, x, -1)), rows);
  Value* edge = b.Scalar(op.GetDim(1));
  Value* kept = Binary(b, BinaryOp::kLessEqual, lower ? diagonals : edge, lower ? edge : diagonals);
  op.Return(Where(b, kept, x, b.Integer(0, x->type.dtype)));
}

void LowerTril(OpCall& op) { Triangle(op, true); }

void LowerTriu(OpCall& op) { Triangle(op, false); }

constexpr Operator kOperators[] = {
    {"aten::cat.out", LowerCat},
    {"aten::constant_pad_nd.out", LowerConstantPad},
    {"aten::flip.out", LowerFlip},
    {"aten::reflection_pad1d.out", LowerReflectionPad},
    {"aten::reflection_pad2d.out", LowerReflectionPad},
    {"aten::reflection_pad3d.out", LowerReflectionPad},
    {"aten::repeat.out", LowerRepeat},
    {"aten::replication_pad1d.out", LowerReplicationPad},
    {"aten::replication_pad2d.out", LowerReplicationPad},
    {"aten::replication_pad3d.out", LowerReplicationPad},
    {"aten::roll.out", LowerRoll},
    {"aten::split_copy.Tensor_out", LowerSplit},
    {"aten::split_with_sizes_copy.out", LowerSplitWithSizes},
    {"aten::stack.out", LowerStack},
    {"aten::tril.out", LowerTril},
    {"aten::triu.out", LowerTriu},
    {"aten::unbind_copy.int_out", LowerUnbind},
};

}  // namespace

OperatorTable RearrangingOperators() { return Selected<kOperators>(); }

}  // namespace preheat
