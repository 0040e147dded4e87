// Arithmetic, comparisons and activations.
#include "kernels/portable/log_gamma.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/operators/promotion.h"

namespace preheat::eager {
namespace {

Datum LowerPrelu(CompositeCall& call) {
  Value* x = call.Tensor(0);
  if (x->type.rank < 2) return call.Evaluate("where.self(self > 0, self, self * reshape(weight, []))");
  Value* slopes = Reshape(call.b, call.Tensor(1), {-1});
  return Datum::Tensor(MoveAxis(call.b, Binary(call.b, BinaryOp::kPrelu, MoveAxis(call.b, x, 1, -1), slopes), -1, 1));
}

// For all but f64, a formula of vectorized steps is exact enough, and several times faster than the kernel. Below 2.5
// it is the Taylor series around 2, moved down by gamma(y + 1) = y gamma(y), and from there on it is Stirling's series.
// A negative x is reflected by gamma(x) gamma(-x) = -pi / (x sin(pi x)).
Datum LowerLogGamma(CompositeCall& call) {
  if (call.Tensor(0)->type.dtype == DType::kF64) return Datum::Tensor(call.b.Add(kLogGamma, {call.Tensor(0)}));
  return call.Evaluate(
      "x = to(self, float32); y = where.self(x < -0.5, neg(x), x); n = round(y); t = y - n;"
      "tail = 0.00289051033 + t * (-0.00119275391 + t * (0.000509669525 + t * (-0.000223154758 + t * 9.9457513e-05)));"
      "taylor = t * (0.422784335 + t * (0.322467033 + t * (-0.0673523011 + t * (0.0205808084 + t * (-0.00738555103 +"
      "  t * tail)))));"
      "low = taylor - where.self(n < 2, log1p(t), 0) - where.self(n < 1, log(abs(t)), 0);"
      "r = reciprocal(y); s = r * r;"
      "high = (y - 0.5) * (log(y) - 1) + (0.418938533 + r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / "
      "1680)))));"
      "g = where.self(y < 2.5, low, high); pi = 3.141592653589793;"
      "reflected = where.self(abs(t) > 0, log(pi / abs(y * sin(t * pi))) - g, inf);"
      "to(where.self(x < -0.5, reflected, g), is_float(self) ? dtype(self) : float32)");
}

constexpr Definition kDefinitions[] = {
    {"add.Tensor add.Scalar sub.Tensor sub.Scalar(self, other, alpha=1)", Shared{"*.out", DTypeRule::kPromoted}},
    {"subtract.Tensor subtract.Scalar(self, other, alpha=1)", "sub(self, other, alpha)"},
    {"rsub.Tensor rsub.Scalar(self, other, alpha=1)", Shared{"rsub.Tensor_out", DTypeRule::kPromoted}},
    {"_add_relu.Tensor _add_relu.Scalar(self, other, alpha=1)", "relu(add(self, other, alpha))"},
    {"mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar(self, other)", Shared{"mul.out", DTypeRule::kPromoted}},
    {"true_divide.Tensor true_divide.Scalar(self, other)", Shared{"div.out", DTypeRule::kPromotedFloat}},
    {"div.Tensor div.Scalar divide.Tensor divide.Scalar(self, other)",
     "operator_version < 4 ? (is_float(self) + is_float(other) ? self / other : rounded_div(self, other, 'trunc'))"
     ": true_divide(self, other)"},
    {"own::rounded_div(self, other, rounding_mode)", Shared{"div.out_mode", DTypeRule::kPromoted}},
    {"div.Tensor_mode div.Scalar_mode divide.Tensor_mode divide.Scalar_mode(self, other, rounding_mode)",
     "rounding_mode ? rounded_div(self, other, rounding_mode) : true_divide(self, other)"},
    {"floor_divide floor_divide.Scalar maximum minimum(self, other)", Shared{"*.out", DTypeRule::kPromoted}},
    {"fmod.Tensor fmod.Scalar remainder.Tensor remainder.Scalar remainder.Scalar_Tensor(self, other)",
     Shared{"*.Tensor_out", DTypeRule::kPromoted}},
    {"atan2 hypot(self, other)", Shared{"*.out", DTypeRule::kPromotedFloat}},
    {"arctan2(self, other)", "atan2(self, other)"},
    {"max.other(self, other)", "maximum(self, other)"},
    {"min.other(self, other)", "minimum(self, other)"},
    {"fmax(self, other)", "where.self(isnan(self), other, where.self(isnan(other), self, maximum(self, other)))"},
    {"fmin(self, other)", "where.self(isnan(self), other, where.self(isnan(other), self, minimum(self, other)))"},
    {"pow.Tensor_Scalar(self, exponent)", Shared{"pow.Tensor_Scalar_out", DTypeRule::kPromoted}},
    {"pow.Tensor_Tensor pow.Scalar pow.Tensor(self, exponent)", Shared{"pow.Tensor_Tensor_out", DTypeRule::kPromoted}},
    {"addcmul(self, tensor1, tensor2, value=1)",
     "to(add(self, opmath(tensor1) * tensor2, value), result_type(self, tensor1, tensor2))"},
    {"addcdiv(self, tensor1, tensor2, value=1)",
     "to(add(self, opmath(tensor1) / tensor2, value), result_type(self, tensor1, tensor2))"},
    // Starting from the nearer end gives both ends exactly.
    {"lerp.Tensor(self, end, weight)",
     "span = opmath(end) - self; w = tensor(weight, dtype(span)); is_near = abs(w) < 0.5;"
     "narrowed(where.self(is_near, self, end) + where.self(is_near, w, w - 1) * span, self, end)"},
    {"lerp.Scalar(self, end, weight)",
     "is_constant(weight) ? (span = opmath(end) - self;"
     "  narrowed(weight < 0.5 & weight > -0.5 ? self + span * weight : end + span * (weight - 1), self, end)) :"
     "lerp.Tensor(self, end, weight)"},
    {"logaddexp(self, other)",
     "top = opmath(maximum(self, other));"
     "narrowed(where.self(isinf(top), top, top + log1p(exp(neg(abs(opmath(self) - other))))), self, other)"},
    {"float_power.Tensor_Tensor float_power.Tensor_Scalar float_power.Scalar(self, exponent)",
     "pow.Tensor_Tensor(wide(self), wide(exponent))"},
    {"heaviside(self, values)", "where.self(self == 0, values, to(self > 0, dtype(self)))"},
    {"special_ndtr(self)", "narrowed((1 + erf(opmath(self) * 0.7071067811865476)) * 0.5, self)"},
    {"signbit(self)", "is_float(self) ? bits_of(self) < 0 : self < 0"},
    {"copysign.Tensor copysign.Scalar(self, other)",
     "size = abs(narrowed(self, self, other)); where.self(signbit(tensor(other)), neg(size), size)"},
    {"xlogy.Tensor xlogy.Scalar_Other(self, other)",
     "y = opmath(tensor(other, result_type(self, 1.0, other)));"
     "narrowed(masked_fill(self * log(y), self == 0 & y == y, 0), self, other)"},

    {"bitwise_and.Tensor bitwise_and.Scalar bitwise_or.Tensor bitwise_or.Scalar bitwise_xor.Tensor bitwise_xor.Scalar "
     "bitwise_and.Scalar_Tensor bitwise_or.Scalar_Tensor bitwise_xor.Scalar_Tensor bitwise_left_shift.Scalar_Tensor "
     "bitwise_right_shift.Scalar_Tensor "
     "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar bitwise_right_shift.Tensor "
     "bitwise_right_shift.Tensor_Scalar __lshift__.Tensor __lshift__.Scalar __rshift__.Tensor "
     "__rshift__.Scalar(self, other)",
     Shared{"*.Tensor_out", DTypeRule::kPromoted}},
    {"__and__.Tensor __and__.Scalar(self, other)", "bitwise_and(self, other)"},
    {"__or__.Tensor __or__.Scalar(self, other)", "bitwise_or(self, other)"},
    {"__xor__.Tensor __xor__.Scalar(self, other)", "bitwise_xor(self, other)"},

    {"eq.Tensor eq.Scalar ne.Tensor ne.Scalar lt.Tensor lt.Scalar le.Tensor le.Scalar gt.Tensor gt.Scalar ge.Tensor "
     "ge.Scalar(self, other)",
     Shared{"*.Tensor_out", DTypeRule::kBool}},
    {"not_equal.Tensor not_equal.Scalar(self, other)", "self != other"},
    {"less.Tensor less.Scalar(self, other)", "self < other"},
    {"less_equal.Tensor less_equal.Scalar(self, other)", "self <= other"},
    {"greater.Tensor greater.Scalar(self, other)", "self > other"},
    {"greater_equal.Tensor greater_equal.Scalar(self, other)", "self >= other"},
    {"logical_and logical_or logical_xor(self, other)", Shared{"*.out", DTypeRule::kBool}},
    {"logical_not isnan isinf(self)", Shared{"*.out", DTypeRule::kBool}},
    {"isfinite(self)", "logical_not(logical_or(isnan(self), isinf(self)))"},
    {"isreal(self)", "is_complex(self) ? imag(self) == 0 : ones_like(self, bool)"},
    {"isposinf(self)", "self == inf"},
    {"isneginf(self)", "self == 0 - inf"},
    {"isclose(self, other, rtol=1e-05, atol=1e-08, equal_nan=False)",
     "y = narrowed(other, other); near = logical_and(isfinite(y), abs(self - y) <= atol + rtol * abs(y));"
     "close = logical_or(self == other, near);"
     "equal_nan ? logical_or(close, logical_and(isnan(self), isnan(other))) : close"},
    {"own::choose(condition, self, other, dtype)", Shared{"where.self_out"}},
    {"where.self where.ScalarSelf where.ScalarOther where.Scalar(condition, self, other)",
     "choose(condition, self, other, result_type(self, other))"},
    {"masked_fill.Scalar masked_fill.Tensor(self, mask, value)", Shared{"masked_fill.Tensor_out"}},
    {"nan_to_num(self, nan=None, posinf=None, neginf=None)",
     "most = dtype(self) == float64 ? 1.7976931348623157e308 : dtype(self) == float16 ? 65504 :"
     "  dtype(self) == bfloat16 ? 3.3895313892515355e38 : 3.4028234663852886e38;"
     "is_float(self) ? masked_fill(masked_fill(masked_fill(self, isnan(self), otherwise(nan, 0)),"
     "  isposinf(self), otherwise(posinf, most)), isneginf(self), otherwise(neginf, 0 - most)) : self"},

    {"acos acosh asin asinh atan atanh cos cosh erf exp expm1 log log10 log1p log2 reciprocal rsqrt sigmoid sin sinh "
     "sqrt tan tanh(self)",
     Shared{"*.out", DTypeRule::kFloat}},
    {"bitwise_not ceil floor neg round sign trunc hardsigmoid hardswish mish relu silu(self)", Shared{"*.out"}},
    {"square(self)", "pow(self, 2)"},
    {"abs absolute prim::abs(self)", Shared{"abs.out", DTypeRule::kReal}},
    {"round.decimals(self, decimals)", Shared{"round.decimals_out"}},
    {"arccos(self)", "acos(self)"},
    {"arccosh(self)", "acosh(self)"},
    {"arcsin(self)", "asin(self)"},
    {"arcsinh(self)", "asinh(self)"},
    {"arctan(self)", "atan(self)"},
    {"arctanh(self)", "atanh(self)"},
    {"negative(self)", "neg(self)"},
    {"fix(self)", "trunc(self)"},
    {"sgn(self)", "sign(self)"},
    {"frac(self)", "self - trunc(self)"},
    {"exp2(self)", "pow.Scalar(2.0, self)"},
    {"special_exp2(self)", "exp2(self)"},
    {"special_expm1(self)", "expm1(self)"},
    {"special_log1p(self)", "log1p(self)"},
    {"special_sinc(self)", "sinc(self)"},
    {"special_logit(self, eps=None)", "logit(self, eps)"},
    {"special_round(self, decimals=0)", "round.decimals(self, decimals)"},
    {"special_erf(self)", "erf(self)"},
    {"special_expit(self)", "sigmoid(self)"},
    {"lgamma special_gammaln(self)", LowerLogGamma},
    {"mvlgamma special_multigammaln(self, p)",
     "halves = arange(p, is_float(self) ? dtype(self) : float32) / 2;"
     "sum.dim_IntList(lgamma(unsqueeze(self, -1) - halves), [-1]) + p * (p - 1) * 0.28618247146235004"},
    {"sinc(self)", "x = opmath(self) * pi; narrowed(where.self(x == 0, 1, sin(x) / x), self)"},
    {"deg2rad(self)", "self * 0.017453292519943295"},
    {"rad2deg(self)", "self * 57.29577951308232"},
    {"logit(self, eps=None)", Shared{"*.out", DTypeRule::kFloat}},

    {"own::bounded(self, min, max, dtype)", Shared{"clamp.out"}},
    {"clamp clamp.Tensor clip clip.Tensor(self, min=None, max=None)",
     "(min == None) * (max == None) ? self : bounded(self, min, max, result_type(self, min, max))"},
    {"clamp_min clamp_min.Tensor(self, min)", "clamp(self, min)"},
    {"clamp_max clamp_max.Tensor(self, max)", "clamp(self, None, max)"},
    {"hardtanh(self, min_val=-1, max_val=1)", Shared{"*.out"}},
    {"relu6(self)", "hardtanh(self, 0, 6)"},
    {"leaky_relu(self, negative_slope=0.01)", Shared{"*.out"}},
    {"prelu(self, weight)", LowerPrelu},
    {"rrelu(self, lower=0.125, upper=0.3333333333333333, training=False, generator=None)",
     "rrelu_with_noise_functional(self, self, lower, upper, training)[0]"},
    {"rrelu_with_noise_functional(self, noise, lower=0.125, upper=0.3333333333333333, training=False, generator=None) "
     "-> 2",
     "training ? (slopes = masked_fill(uniform(self, lower, upper), self > 0, 1); [self * slopes, slopes]) :"
     "[leaky_relu(self, (lower + upper) / 2), noise]"},
    {"elu(self, alpha=1, scale=1, input_scale=1)", Shared{"*.out"}},
    {"selu(self)", "elu(self, 1.6732632423543772, 1.0507009873554805)"},
    {"celu(self, alpha=1.0)", Shared{"*.out"}},
    {"gelu(self, approximate='none')", Shared{"*.out"}},
    {"glu(self, dim=-1)", Shared{"*.out"}},
    {"softplus(self, beta=1, threshold=20)", Shared{"*.out"}},
    {"threshold(self, threshold, value)", Shared{"*.out"}},
    {"log_sigmoid(self)", "x = opmath(self); narrowed(clamp_max(x, 0) - log1p(exp(neg(abs(x)))), self)"},
    {"log_sigmoid_forward(self) -> 2", "[log_sigmoid(self), None]"},
    {"hardshrink(self, lambd=0.5)", "masked_fill(self, abs(self) <= lambd, 0)"},
    {"softshrink(self, lambd=0.5)", "self - clamp(self, 0 - lambd, lambd)"},

    {"complex(real, imag)", Shared{"*.out", DTypeRule::kComplex}},
    {"polar(abs, angle)", Shared{"*.out", DTypeRule::kComplex}},
    {"conj conj_physical _conj_copy _conj_physical(self)", Shared{"conj_physical.out"}},
    {"_conj(self)", "conj(self)", Sharing::kUntracked},
    {"view_as_real(self)", Shared{"*_copy.out"}, Sharing::kAlways},
    {"view_as_complex(self)", Shared{"*_copy.out"}, Sharing::kUntracked},
    {"view_as_real_copy view_as_complex_copy(self)", Shared{"*.out"}},
    {"real(self)", "is_complex(self) ? select(view_as_real(self), -1, 0) : self", Sharing::kAlways},
    {"imag(self)", "select(view_as_real(self), -1, 1)", Sharing::kAlways},
    {"angle(self)",
     "is_complex(self) ? atan2(imag(self), real(self)) :"
     "(x = narrowed(self, self); where.self(isnan(x), x, to(x < 0, dtype(x)) * pi))"},
};

}  // namespace

Definitions ElementwiseDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
