// Lowers comparisons, logical operators, where and masked_fill.
#include <limits>

#include "prepare/import/operators/complex.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

void ReturnTruth(OpCall& call, Value* truth) { call.Return(Cast(call.b, truth, ResultType(call))); }
Value* Truth(OpCall& call, size_t i) { return Convert(call.b, call.Tensor(i), DType::kBool); }

void LowerComparison(OpCall& call, BinaryOp op, size_t first) {
  const Operand x = Operand::Of(call, first);
  const Operand y = Operand::Of(call, 1 - first);
  const DType dtype = CommonType({x, y});
  Value* left = Convert(call.b, x.value, dtype);
  ReturnTruth(call, ComplexBinary(call.b, op, left, Convert(call.b, y.value, dtype)));
}

void LowerEqual(OpCall& call) { LowerComparison(call, BinaryOp::kEqual, 0); }
void LowerNotEqual(OpCall& call) { LowerComparison(call, BinaryOp::kNotEqual, 0); }
void LowerLess(OpCall& call) { LowerComparison(call, BinaryOp::kLess, 0); }
void LowerLessEqual(OpCall& call) { LowerComparison(call, BinaryOp::kLessEqual, 0); }
void LowerGreater(OpCall& call) { LowerComparison(call, BinaryOp::kLess, 1); }
void LowerGreaterEqual(OpCall& call) { LowerComparison(call, BinaryOp::kLessEqual, 1); }

template <BinaryOp kOp>
void Logical(OpCall& call) {
  Value* left = Truth(call, 0);
  ReturnTruth(call, Binary(call.b, kOp, left, Truth(call, 1)));
}

void LowerNot(OpCall& call) { ReturnTruth(call, Unary(call.b, UnaryOp::kBitwiseNot, Truth(call, 0))); }

void LowerIsNan(OpCall& call) {
  ReturnTruth(call, ComplexBinary(call.b, BinaryOp::kNotEqual, call.Tensor(0), call.Tensor(0)));
}

void LowerIsInfinite(OpCall& call) {
  Builder& b = call.b;
  const Parts z = Parts::Of(b, call.Tensor(0));
  const DType dtype = z.real->type.dtype;
  if (!IsFloat(dtype)) return LowerIsNan(call);  // An integer is never infinite or NaN, so both tests give false.
  const auto is_infinite = [&](Value* part) {
    Value* infinity = b.Real(std::numeric_limits<double>::infinity(), dtype);
    return Binary(b, BinaryOp::kEqual, Unary(b, UnaryOp::kAbs, part), infinity);
  };
  Value* truth = is_infinite(z.real);
  ReturnTruth(call, z.imaginary != nullptr ? Binary(b, BinaryOp::kOr, truth, is_infinite(z.imaginary)) : truth);
}

void LowerChoice(OpCall& call, size_t condition, size_t if_true, size_t if_false) {
  Value* truth = Truth(call, condition);
  Value* x = Convert(call.b, Operand::Of(call, if_true).value, ResultType(call));
  call.Return(Where(call.b, truth, x, Convert(call.b, Operand::Of(call, if_false).value, ResultType(call))));
}

void LowerWhere(OpCall& call) { LowerChoice(call, 0, 1, 2); }
void LowerMaskedFill(OpCall& call) { LowerChoice(call, 1, 2, 0); }

constexpr Operator kOperators[] = {
    {"aten::eq.Scalar_out", LowerEqual},
    {"aten::eq.Tensor_out", LowerEqual},
    {"aten::ge.Scalar_out", LowerGreaterEqual},
    {"aten::ge.Tensor_out", LowerGreaterEqual},
    {"aten::gt.Scalar_out", LowerGreater},
    {"aten::gt.Tensor_out", LowerGreater},
    {"aten::isinf.out", LowerIsInfinite},
    {"aten::isnan.out", LowerIsNan},
    {"aten::le.Scalar_out", LowerLessEqual},
    {"aten::le.Tensor_out", LowerLessEqual},
    {"aten::logical_and.out", Logical<BinaryOp::kAnd>},
    {"aten::logical_not.out", LowerNot},
    {"aten::logical_or.out", Logical<BinaryOp::kOr>},
    {"aten::logical_xor.out", Logical<BinaryOp::kXor>},
    {"aten::lt.Scalar_out", LowerLess},
    {"aten::lt.Tensor_out", LowerLess},
    {"aten::masked_fill.Scalar_out", LowerMaskedFill},
    {"aten::masked_fill.Tensor_out", LowerMaskedFill},
    {"aten::masked_fill_.Scalar", LowerMaskedFill, Operator::Form::kInPlace},
    {"aten::ne.Scalar_out", LowerNotEqual},
    {"aten::ne.Tensor_out", LowerNotEqual},
    {"aten::where.self_out", LowerWhere},
};

}  // namespace

OperatorTable LogicOperators() { return Selected<kOperators>(); }

}  // namespace preheat
