// Lowers Python's arithmetic on sizes and other numbers. A number is a value of rank 0 whose dtype is i64, f64 or bool.
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

// Returns the dtype in which Python combines two numbers. A bool counts as an integer.
DType ArithmeticType(const Value* x, const Value* y) {
  return IsFloat(x->type.dtype) || IsFloat(y->type.dtype) ? DType::kF64 : DType::kI64;
}

void LowerBinary(OpCall& call, BinaryOp op, size_t first) {
  Value* x = call.Number(first);
  Value* y = call.Number(1 - first);
  const DType dtype = op == BinaryOp::kDivide ? DType::kF64 : ArithmeticType(x, y);
  x = Convert(call.b, x, dtype);
  call.Return(Binary(call.b, op, x, Convert(call.b, y, dtype)));
}

template <BinaryOp kOp>
void Function(OpCall& call) {
  LowerBinary(call, kOp, 0);
}

template <BinaryOp kOp>
void Swapped(OpCall& call) {
  LowerBinary(call, kOp, 1);
}

template <UnaryOp kRounding>
void ToInteger(OpCall& call) {
  Value* x = call.Number(0);
  call.Return(Convert(call.b, IsFloat(x->type.dtype) ? Unary(call.b, kRounding, x) : x, DType::kI64));
}

void LowerToFloat(OpCall& call) { call.Return(Convert(call.b, call.Number(0), DType::kF64)); }

void LowerNegate(OpCall& call) {
  Value* x = call.Number(0);
  call.Return(Unary(call.b, UnaryOp::kNegate, Convert(call.b, x, ArithmeticType(x, x))));
}

void LowerPositive(OpCall& call) { call.Return(call.Number(0)); }

void LowerAbsolute(OpCall& call) { call.Return(Unary(call.b, UnaryOp::kAbs, call.Number(0))); }

void LowerSquareRoot(OpCall& call) {
  call.Return(Unary(call.b, UnaryOp::kSqrt, Convert(call.b, call.Number(0), DType::kF64)));
}

void LowerNot(OpCall& call) {
  call.Return(Unary(call.b, UnaryOp::kBitwiseNot, Convert(call.b, call.Number(0), DType::kBool)));
}

void LowerIfThenElse(OpCall& call) {
  Value* condition = Convert(call.b, call.Number(0), DType::kBool);
  Value* x = call.Number(1);
  Value* y = call.Number(2);
  const DType dtype = PromoteTypes(x->type.dtype, y->type.dtype);
  x = Convert(call.b, x, dtype);
  call.Return(Where(call.b, condition, x, Convert(call.b, y, dtype)));
}

void LowerSize(OpCall& call) { call.Return(call.b.Scalar(SizeOf(call.b, call.Tensor(0), call.Int(1)))); }

void LowerElementCount(OpCall& call) {
  Dim count = 1;
  for (const Dim& size : ShapeOf(call.b, call.Tensor(0))) {
    count = count.Is(1) ? size : Compute(call.b, BinaryOp::kMultiply, count, size);
  }
  call.Return(call.b.Scalar(count));
}

void LowerItem(OpCall& call) {
  Value* x = Reshape(call.b, call.Tensor(0), {});
  const DType dtype = x->type.dtype;
  if (IsComplex(dtype)) call.b.Fail(Unsupported("a complex element cannot become a number"));
  call.Return(Convert(call.b, x, dtype == DType::kBool ? dtype : ArithmeticType(x, x)));
}

constexpr Operator::Form kNumber = Operator::Form::kNumber;

constexpr Operator kOperators[] = {
    {"aten::_local_scalar_dense", LowerItem, kNumber},
    {"aten::sym_numel", LowerElementCount, kNumber},
    {"aten::sym_size.int", LowerSize, kNumber},
    {"executorch_prim::add.Scalar", Function<BinaryOp::kAdd>, kNumber},
    {"executorch_prim::ceil.Scalar", ToInteger<UnaryOp::kCeil>, kNumber},
    {"executorch_prim::eq.Scalar", Function<BinaryOp::kEqual>, kNumber},
    {"executorch_prim::floordiv.Scalar", Function<BinaryOp::kFloorDivide>, kNumber},
    {"executorch_prim::floordiv.int", Function<BinaryOp::kFloorDivide>, kNumber},
    {"executorch_prim::ge.Scalar", Swapped<BinaryOp::kLessEqual>, kNumber},
    {"executorch_prim::gt.Scalar", Swapped<BinaryOp::kLess>, kNumber},
    {"executorch_prim::le.Scalar", Function<BinaryOp::kLessEqual>, kNumber},
    {"executorch_prim::lt.Scalar", Function<BinaryOp::kLess>, kNumber},
    {"executorch_prim::mod.Scalar", Function<BinaryOp::kRemainder>, kNumber},
    {"executorch_prim::mod.int", Function<BinaryOp::kRemainder>, kNumber},
    {"executorch_prim::mul.Scalar", Function<BinaryOp::kMultiply>, kNumber},
    {"executorch_prim::neg.Scalar", LowerNegate, kNumber},
    {"executorch_prim::round.Scalar", ToInteger<UnaryOp::kRound>, kNumber},
    {"executorch_prim::sub.Scalar", Function<BinaryOp::kSubtract>, kNumber},
    {"executorch_prim::sym_float.Scalar", LowerToFloat, kNumber},
    {"executorch_prim::sym_int.Scalar", ToInteger<UnaryOp::kIdentity>, kNumber},
    {"executorch_prim::sym_ite.Scalar", LowerIfThenElse, kNumber},
    {"executorch_prim::sym_max.Scalar", Function<BinaryOp::kMaximum>, kNumber},
    {"executorch_prim::sym_min.Scalar", Function<BinaryOp::kMinimum>, kNumber},
    {"executorch_prim::sym_not.Scalar", LowerNot, kNumber},
    {"executorch_prim::truediv.Scalar", Function<BinaryOp::kDivide>, kNumber},
    {"executorch_prim::trunc.Scalar", ToInteger<UnaryOp::kIdentity>, kNumber},
    // ExecuTorch has no operators for these functions, which a .pt2 may call.
    {"python::abs", LowerAbsolute, kNumber},
    {"python::and_", Function<BinaryOp::kAnd>, kNumber},
    {"python::floor", ToInteger<UnaryOp::kFloor>, kNumber},
    {"python::lshift", Function<BinaryOp::kShiftLeft>, kNumber},
    {"python::ne", Function<BinaryOp::kNotEqual>, kNumber},
    {"python::or_", Function<BinaryOp::kOr>, kNumber},
    {"python::pos", LowerPositive, kNumber},
    {"python::pow", Function<BinaryOp::kPower>, kNumber},
    {"python::rshift", Function<BinaryOp::kShiftRight>, kNumber},
    {"python::sym_sqrt", LowerSquareRoot, kNumber},
    {"python::xor", Function<BinaryOp::kXor>, kNumber},
};

}  // namespace

OperatorTable NumberOperators() { return Selected<kOperators>(); }

}  // namespace preheat
