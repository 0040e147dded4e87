// Operators that make a tensor from numbers. The result's dtype is the one that the file declares.

#include "prepare/import/operators/list.h"
#include "prepare/import/operators/movement.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

void Fill(OpCall& op, Value* scalar, const Dims& sizes) {
  op.Return(Broadcast(op.b, Convert(op.b, scalar, op.declared().dtype), sizes));
}

// Lowers zeros, and also empty, so that no result depends on what the arena held before.
void LowerZeros(OpCall& op) { Fill(op, op.b.Integer(0, op.declared().dtype), op.GetDims(0)); }

void LowerOnes(OpCall& op) { Fill(op, op.b.Integer(1, op.declared().dtype), op.GetDims(0)); }

void LowerFull(OpCall& op) { Fill(op, op.Number(1), op.GetDims(0)); }

void LowerFullLike(OpCall& op) { Fill(op, op.Number(1), ShapeOf(op.b, op.Tensor(0))); }

void LowerFillWithTensor(OpCall& op) { Fill(op, Reshape(op.b, op.Tensor(1), {}), ShapeOf(op.b, op.Tensor(0))); }

void LowerScalarTensor(OpCall& op) { Fill(op, op.Number(0), {}); }

void Arange(OpCall& op, Value* start, Value* stop, Value* step) {
  Builder& b = op.b;
  const DType dtype = op.declared().dtype;
  const auto integer = [&](Value* number) { return Dim::Of(Convert(b, number, DType::kI64)); };
  const bool all_integers = !IsFloat(start->type.dtype) && !IsFloat(stop->type.dtype) && !IsFloat(step->type.dtype);
  if (all_integers) {
    return op.Return(Convert(b, BoundedLike(op, Iota(b, integer(start), integer(stop), integer(step))), dtype));
  }
  // As in PyTorch, the element count comes from the exact arguments, but an integer result's elements come from the
  // truncated start and step.
  const auto real = [&](Value* number) { return Convert(b, number, DType::kF64); };
  Value* steps = Binary(b, BinaryOp::kDivide, Binary(b, BinaryOp::kSubtract, real(stop), real(start)), real(step));
  const Dim count = op.declared().is_static() && op.declared().rank == 1 ? Dim(op.declared().sizes[0])
                                                                         : integer(Unary(b, UnaryOp::kCeil, steps));
  const DType working = IsInteger(dtype) ? DType::kI64 : DType::kF64;
  Value* positions = Convert(b, BoundedLike(op, Iota(b, 0, count)), working);
  Value* distances = Binary(b, BinaryOp::kMultiply, positions, Convert(b, step, working));
  op.Return(Convert(b, Binary(b, BinaryOp::kAdd, distances, Convert(b, start, working)), dtype));
}

void LowerArange(OpCall& op) { Arange(op, op.b.Integer(0), op.Number(0), op.b.Integer(1)); }

void LowerArangeFrom(OpCall& op) { Arange(op, op.Number(0), op.Number(1), op.Number(2)); }

constexpr Operator kOperators[] = {
    {"aten::arange.out", LowerArange},
    {"aten::arange.start_out", LowerArangeFrom},
    {"aten::empty.out", LowerZeros},
    {"aten::fill.Scalar_out", LowerFullLike},
    {"aten::fill.Tensor_out", LowerFillWithTensor},
    {"aten::full.out", LowerFull},
    {"aten::full_like.out", LowerFullLike},
    {"aten::ones.out", LowerOnes},
    {"aten::scalar_tensor.out", LowerScalarTensor},
    {"aten::zeros.out", LowerZeros},
    {"dim_order_ops::_empty_dim_order.out", LowerZeros},
};

}  // namespace

OperatorTable CreationOperators() { return Selected<kOperators>(); }

}  // namespace preheat
