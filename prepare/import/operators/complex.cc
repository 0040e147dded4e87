#include "prepare/import/operators/complex.h"

#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

Value* Plus(Builder& b, Value* x, Value* y) { return Binary(b, BinaryOp::kAdd, x, y); }
Value* Minus(Builder& b, Value* x, Value* y) { return Binary(b, BinaryOp::kSubtract, x, y); }
Value* Times(Builder& b, Value* x, Value* y) { return Binary(b, BinaryOp::kMultiply, x, y); }
Value* Over(Builder& b, Value* x, Value* y) { return Binary(b, BinaryOp::kDivide, x, y); }
Value* Magnitude(Builder& b, const Parts& z) { return Binary(b, BinaryOp::kHypot, z.real, z.imaginary); }
Value* Angle(Builder& b, const Parts& z) { return Binary(b, BinaryOp::kAtan2, z.imaginary, z.real); }

Parts FromPolar(Builder& b, Value* magnitude, Value* angle) {
  return {Times(b, magnitude, Unary(b, UnaryOp::kCos, angle)), Times(b, magnitude, Unary(b, UnaryOp::kSin, angle))};
}

Parts Multiply(Builder& b, const Parts& x, const Parts& y) {
  return {Minus(b, Times(b, x.real, y.real), Times(b, x.imaginary, y.imaginary)),
          Plus(b, Times(b, x.real, y.imaginary), Times(b, x.imaginary, y.real))};
}

// Computes x / y by dividing by |y| twice, because the square of |y| could overflow.
Parts Divide(Builder& b, const Parts& x, const Parts& y) {
  Value* magnitude = Magnitude(b, y);
  Value* zero = b.Real(0, magnitude->type.dtype);
  Value* is_zero = Binary(b, BinaryOp::kEqual, magnitude, zero);
  const Parts turned =
      Multiply(b, x, {Over(b, y.real, magnitude), Unary(b, UnaryOp::kNegate, Over(b, y.imaginary, magnitude))});
  return {Over(b, Where(b, is_zero, x.real, turned.real), magnitude),
          Over(b, Where(b, is_zero, x.imaginary, turned.imaginary), magnitude)};
}

Value* Refuse(Builder& b) { return b.Fail(Unsupported("this operation is not supported for complex values")); }

void LowerConjugate(OpCall& call) {
  Parts z = Parts::Of(call.b, call.Tensor(0));
  if (z.imaginary != nullptr) z.imaginary = Unary(call.b, UnaryOp::kNegate, z.imaginary);
  call.Return(z.Join(call.b));
}

void LowerViewAsReal(OpCall& call) { call.Return(call.b.Add(kParts, {call.Tensor(0)})); }

void LowerViewAsComplex(OpCall& call) {
  Value* pairs = call.Tensor(0);
  if (pairs->type.rank == 0 || (pairs->type.is_static() && pairs->type.size(-1) != 2)) {
    call.b.Fail(BadModel("the last axis of {} must have size 2", pairs->type));
  }
  call.Return(Parts{Select(call.b, pairs, -1, 0), Select(call.b, pairs, -1, 1)}.Join(call.b));
}

void LowerComplex(OpCall& call) { call.Return(Parts{call.Tensor(0), call.Tensor(1)}.Join(call.b)); }

void LowerPolar(OpCall& call) { call.Return(FromPolar(call.b, call.Tensor(0), call.Tensor(1)).Join(call.b)); }

constexpr Operator kOperators[] = {
    {"aten::_conj_copy.out", LowerConjugate},
    {"aten::_conj_physical.out", LowerConjugate},
    {"aten::complex.out", LowerComplex},
    {"aten::conj_physical.out", LowerConjugate},
    {"aten::polar.out", LowerPolar},
    {"aten::view_as_complex_copy.out", LowerViewAsComplex},
    {"aten::view_as_real_copy.out", LowerViewAsReal},
};

}  // namespace

Parts Parts::Of(Builder& b, Value* x) {
  if (!IsComplex(x->type.dtype)) return {x, nullptr};
  const Node* joined = Producer(x, kComplex);
  const auto is_whole = [&](const Value* part) { return SameShape(part->type.shape(), x->type.shape()); };
  if (joined != nullptr && x->type.is_static() && is_whole(joined->input(0)) && is_whole(joined->input(1))) {
    return {joined->input(0), joined->input(1)};
  }
  Value* pairs = b.Add(kParts, {x});
  return {Select(b, pairs, -1, 0), Select(b, pairs, -1, 1)};
}

Value* ComplexUnary(Builder& b, UnaryOp op, Value* x) {
  if (!IsComplex(x->type.dtype)) return Unary(b, op, x);
  const Parts z = Parts::Of(b, x);
  switch (op) {
    case UnaryOp::kAbs:
      return Magnitude(b, z);
    case UnaryOp::kNegate:
      return Parts{Unary(b, op, z.real), Unary(b, op, z.imaginary)}.Join(b);
    case UnaryOp::kSquare:
      return Multiply(b, z, z).Join(b);
    case UnaryOp::kReciprocal:
      return Divide(b, Parts::Of(b, b.Real(1, x->type.dtype)), z).Join(b);
    case UnaryOp::kExp:
      return FromPolar(b, Unary(b, op, z.real), z.imaginary).Join(b);
    case UnaryOp::kSigmoid:
    case UnaryOp::kSilu: {
      Value* one = b.Real(1, x->type.dtype);
      Value* decay = FromPolar(b, Unary(b, UnaryOp::kExp, Unary(b, UnaryOp::kNegate, z.real)),
                               Unary(b, UnaryOp::kNegate, z.imaginary))
                         .Join(b);
      return ComplexBinary(b, BinaryOp::kDivide, op == UnaryOp::kSilu ? x : one,
                           ComplexBinary(b, BinaryOp::kAdd, one, decay));
    }
    case UnaryOp::kLog:
      return Parts{Unary(b, op, Magnitude(b, z)), Angle(b, z)}.Join(b);
    case UnaryOp::kSqrt:
      return FromPolar(b, Unary(b, op, Magnitude(b, z)), Times(b, Angle(b, z), b.Real(0.5, z.real->type.dtype)))
          .Join(b);
    default:
      return Refuse(b);
  }
}

Value* ComplexBinary(Builder& b, BinaryOp op, Value* x, Value* y) {
  if (!IsComplex(x->type.dtype) || !IsComplex(y->type.dtype)) return Binary(b, op, x, y);
  const Parts p = Parts::Of(b, x);
  const Parts q = Parts::Of(b, y);
  switch (op) {
    case BinaryOp::kAdd:
    case BinaryOp::kSubtract:
      return Parts{Binary(b, op, p.real, q.real), Binary(b, op, p.imaginary, q.imaginary)}.Join(b);
    case BinaryOp::kMultiply:
      return Multiply(b, p, q).Join(b);
    case BinaryOp::kDivide:
      return Divide(b, p, q).Join(b);
    case BinaryOp::kEqual:
    case BinaryOp::kNotEqual:
      return Binary(b, op == BinaryOp::kEqual ? BinaryOp::kAnd : BinaryOp::kOr, Binary(b, op, p.real, q.real),
                    Binary(b, op, p.imaginary, q.imaginary));
    default:
      return Refuse(b);
  }
}

OperatorTable ComplexOperators() { return Selected<kOperators>(); }

}  // namespace preheat
