// Clamps, and the activations that take parameters or several steps.
#include <cmath>
#include <limits>

#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Clamps x between two bounds, either of which may be null. Constant bounds that a double holds exactly give a single
// kClamp node, which passes can fuse.
Value* Clamp(Builder& b, Value* x, Value* low, Value* high) {
  const DType dtype = x->type.dtype;
  const auto fits = [&](Value* bound) {
    if (bound == nullptr) return true;
    if (!Operand{bound}.known()) return false;
    return IsFloat(dtype) ? !std::isnan(bound->estimate->real) : std::fabs(bound->estimate->real) < 0x1p53;
  };
  if (fits(low) && fits(high) && dtype != DType::kU64) {
    return Unary(b, UnaryOp::kClamp, x, low != nullptr ? low->estimate->real : -kInfinity,
                 high != nullptr ? high->estimate->real : kInfinity);
  }
  if (low != nullptr) x = Binary(b, BinaryOp::kMaximum, x, Convert(b, low, dtype));
  return high != nullptr ? Binary(b, BinaryOp::kMinimum, x, Convert(b, high, dtype)) : x;
}

Value* Input(OpCall& call) { return Convert(call.b, call.Tensor(0), ResultType(call)); }
Value* OpMathInput(OpCall& call) { return Convert(call.b, call.Tensor(0), OpMathType(ResultType(call))); }
void ReturnRounded(OpCall& call, Value* result) { call.Return(Cast(call.b, result, ResultType(call))); }

// Returns argument i as a bound of a clamp, or null for None. PyTorch rounds a tensor bound to the result's dtype, but
// not a number.
Value* Limit(OpCall& call, size_t i) {
  if (call.IsNone(i)) return nullptr;
  const Operand limit = Operand::Of(call, i);
  return limit.is_number ? limit.value : Convert(call.b, limit.value, ResultType(call));
}

void LowerClamp(OpCall& call) {
  Value* x = Input(call);
  Value* low = Limit(call, 1);
  call.Return(Clamp(call.b, x, low, Limit(call, 2)));
}

void LowerClampMax(OpCall& call) {
  Value* x = Input(call);
  call.Return(Clamp(call.b, x, nullptr, Limit(call, 1)));
}

void LowerRelu(OpCall& call) { call.Return(Clamp(call.b, Input(call), call.b.Integer(0), nullptr)); }

void LowerLeakyRelu(OpCall& call) { call.Return(Unary(call.b, UnaryOp::kLeakyRelu, Input(call), call.Double(1))); }

void LowerElu(OpCall& call) {
  Builder& b = call.b;
  const double scale = call.Double(2);
  Value* y = Unary(b, UnaryOp::kElu, scale == 1 ? Input(call) : OpMathInput(call), call.Double(1), call.Double(3));
  ReturnRounded(call, scale == 1 ? y : Binary(b, BinaryOp::kMultiply, y, b.Real(scale, y->type.dtype)));
}

void LowerCelu(OpCall& call) {
  call.Return(Unary(call.b, UnaryOp::kElu, Input(call), call.Double(1), 1 / call.Double(1)));
}

void LowerGelu(OpCall& call) {
  const std::string approximation = call.String(1);
  if (approximation != "none" && approximation != "tanh") {
    call.b.Fail(BadModel("there is no approximation {}", Quote(approximation)));
  }
  call.Return(Unary(call.b, approximation == "tanh" ? UnaryOp::kGeluTanh : UnaryOp::kGelu, Input(call)));
}

void LowerGlu(OpCall& call) {
  Builder& b = call.b;
  Value* x = OpMathInput(call);
  const int64_t axis = call.Axis(1, x);
  const Dim size = SizeOf(b, x, axis);
  if (size.known() && size.estimate % 2 != 0) b.Fail(BadModel("axis {} of {} cannot be halved", axis, x->type));
  const Dim half = Compute(b, BinaryOp::kFloorDivide, size, 2);
  Value* gate = Unary(b, UnaryOp::kSigmoid, Slice(b, x, axis, half, size));
  ReturnRounded(call, Binary(b, BinaryOp::kMultiply, Slice(b, x, axis, 0, half), gate));
}

// Computes in the input's own dtype, because PyTorch rounds after each step of logit, even for half types.
void LowerLogit(OpCall& call) {
  Builder& b = call.b;
  Value* x = Input(call);
  Value* one = b.Real(1, x->type.dtype);
  if (!call.IsNone(1) && call.Double(1) >= 0) {
    // In logit the lower bound wins if the two bounds cross, whereas in a clamp the upper one does.
    Value* low = Convert(b, call.Number(1), x->type.dtype);
    Value* high = Binary(b, BinaryOp::kSubtract, one, low);
    x = Where(b, Binary(b, BinaryOp::kLess, x, low), low, Binary(b, BinaryOp::kMinimum, x, high));
  }
  call.Return(Unary(b, UnaryOp::kLog, Binary(b, BinaryOp::kDivide, x, Binary(b, BinaryOp::kSubtract, one, x))));
}

Value* Softplus(Builder& b, Value* x) { return Unary(b, UnaryOp::kLog1p, Unary(b, UnaryOp::kExp, x)); }

void LowerSoftplus(OpCall& call) {
  Builder& b = call.b;
  Value* x = OpMathInput(call);
  Value* beta = Convert(b, call.Number(1), x->type.dtype);
  Value* scaled = Binary(b, BinaryOp::kMultiply, x, beta);
  Value* is_linear = Binary(b, BinaryOp::kLess, Convert(b, call.Number(2), x->type.dtype), scaled);
  ReturnRounded(call, Where(b, is_linear, x, Binary(b, BinaryOp::kDivide, Softplus(b, scaled), beta)));
}

void LowerMish(OpCall& call) {
  Builder& b = call.b;
  Value* x = OpMathInput(call);
  ReturnRounded(call, Binary(b, BinaryOp::kMultiply, x, Unary(b, UnaryOp::kTanh, Softplus(b, x))));
}

void LowerThreshold(OpCall& call) {
  Builder& b = call.b;
  Value* x = Input(call);
  Value* is_low = Binary(b, BinaryOp::kLessEqual, x, Convert(b, call.Number(1), x->type.dtype));
  call.Return(Where(b, is_low, Convert(b, call.Number(2), x->type.dtype), x));
}

constexpr Operator::Form kInPlace = Operator::Form::kInPlace;

constexpr Operator kOperators[] = {
    {"aten::celu.out", LowerCelu},
    {"aten::clamp.Tensor_out", LowerClamp},
    {"aten::clamp.out", LowerClamp},
    {"aten::clamp_", LowerClamp, kInPlace},
    {"aten::clamp_max.Tensor_out", LowerClampMax},
    {"aten::clamp_max.out", LowerClampMax},
    {"aten::clamp_min.Tensor_out", LowerClamp},
    {"aten::clamp_min.out", LowerClamp},
    {"aten::elu.out", LowerElu},
    {"aten::elu_", LowerElu, kInPlace},
    {"aten::gelu.out", LowerGelu},
    {"aten::gelu_", LowerGelu, kInPlace},
    {"aten::glu.out", LowerGlu},
    {"aten::hardtanh.out", LowerClamp},
    {"aten::hardtanh_", LowerClamp, kInPlace},
    {"aten::leaky_relu.out", LowerLeakyRelu},
    {"aten::leaky_relu_", LowerLeakyRelu, kInPlace},
    {"aten::logit.out", LowerLogit},
    {"aten::mish.out", LowerMish},
    {"aten::relu.out", LowerRelu},
    {"aten::relu_", LowerRelu, kInPlace},
    {"aten::softplus.out", LowerSoftplus},
    {"aten::threshold.out", LowerThreshold},
};

}  // namespace

OperatorTable ActivationOperators() { return Selected<kOperators>(); }

}  // namespace preheat
