// Lowers elementwise unary functions.
#include <cmath>

#include "prepare/import/operators/complex.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

void LowerFunction(OpCall& call, UnaryOp op) {
  call.Return(ComplexUnary(call.b, op, Convert(call.b, call.Tensor(0), ResultType(call))));
}

template <UnaryOp kOp>
void Function(OpCall& call) {
  LowerFunction(call, kOp);
}

void LowerAbs(OpCall& call) { call.Return(ComplexUnary(call.b, UnaryOp::kAbs, call.Tensor(0))); }

void LowerRoundToDecimals(OpCall& call) {
  Builder& b = call.b;
  Value* x = Cast(b, call.Tensor(0), OpMathType(ResultType(call)));
  const double decimals = call.Double(1);
  if (decimals == 0) return LowerFunction(call, UnaryOp::kRound);
  Value* power = b.Real(std::pow(10, std::fabs(decimals)), x->type.dtype);
  x = Unary(b, UnaryOp::kRound, Binary(b, decimals > 0 ? BinaryOp::kMultiply : BinaryOp::kDivide, x, power));
  call.Return(Cast(b, Binary(b, decimals > 0 ? BinaryOp::kDivide : BinaryOp::kMultiply, x, power), ResultType(call)));
}

constexpr Operator::Form kInPlace = Operator::Form::kInPlace;

constexpr Operator kOperators[] = {
    {"aten::abs.out", LowerAbs},
    {"aten::abs_", LowerAbs, kInPlace},
    {"aten::acos.out", Function<UnaryOp::kAcos>},
    {"aten::acosh.out", Function<UnaryOp::kAcosh>},
    {"aten::asin.out", Function<UnaryOp::kAsin>},
    {"aten::asinh.out", Function<UnaryOp::kAsinh>},
    {"aten::atan.out", Function<UnaryOp::kAtan>},
    {"aten::atanh.out", Function<UnaryOp::kAtanh>},
    {"aten::bitwise_not.out", Function<UnaryOp::kBitwiseNot>},
    {"aten::ceil.out", Function<UnaryOp::kCeil>},
    {"aten::cos.out", Function<UnaryOp::kCos>},
    {"aten::cosh.out", Function<UnaryOp::kCosh>},
    {"aten::erf.out", Function<UnaryOp::kErf>},
    {"aten::exp.out", Function<UnaryOp::kExp>},
    {"aten::exp_", Function<UnaryOp::kExp>, kInPlace},
    {"aten::expm1.out", Function<UnaryOp::kExpm1>},
    {"aten::floor.out", Function<UnaryOp::kFloor>},
    {"aten::hardsigmoid.out", Function<UnaryOp::kHardSigmoid>},
    {"aten::hardsigmoid_", Function<UnaryOp::kHardSigmoid>, kInPlace},
    {"aten::hardswish.out", Function<UnaryOp::kHardSwish>},
    {"aten::hardswish_", Function<UnaryOp::kHardSwish>, kInPlace},
    {"aten::log.out", Function<UnaryOp::kLog>},
    {"aten::log10.out", Function<UnaryOp::kLog10>},
    {"aten::log1p.out", Function<UnaryOp::kLog1p>},
    {"aten::log2.out", Function<UnaryOp::kLog2>},
    {"aten::log_", Function<UnaryOp::kLog>, kInPlace},
    {"aten::neg.out", Function<UnaryOp::kNegate>},
    {"aten::neg_", Function<UnaryOp::kNegate>, kInPlace},
    {"aten::reciprocal.out", Function<UnaryOp::kReciprocal>},
    {"aten::round.decimals_out", LowerRoundToDecimals},
    {"aten::round.out", Function<UnaryOp::kRound>},
    {"aten::rsqrt.out", Function<UnaryOp::kRsqrt>},
    {"aten::rsqrt_", Function<UnaryOp::kRsqrt>, kInPlace},
    {"aten::sigmoid.out", Function<UnaryOp::kSigmoid>},
    {"aten::sigmoid_", Function<UnaryOp::kSigmoid>, kInPlace},
    {"aten::sign.out", Function<UnaryOp::kSign>},
    {"aten::silu.out", Function<UnaryOp::kSilu>},
    {"aten::silu_", Function<UnaryOp::kSilu>, kInPlace},
    {"aten::sin.out", Function<UnaryOp::kSin>},
    {"aten::sinh.out", Function<UnaryOp::kSinh>},
    {"aten::sqrt.out", Function<UnaryOp::kSqrt>},
    {"aten::sqrt_", Function<UnaryOp::kSqrt>, kInPlace},
    {"aten::square.out", Function<UnaryOp::kSquare>},
    {"aten::tan.out", Function<UnaryOp::kTan>},
    {"aten::tanh.out", Function<UnaryOp::kTanh>},
    {"aten::tanh_", Function<UnaryOp::kTanh>, kInPlace},
    {"aten::trunc.out", Function<UnaryOp::kTrunc>},
};

}  // namespace

OperatorTable MathOperators() { return Selected<kOperators>(); }

}  // namespace preheat
