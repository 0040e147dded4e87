#include "kernels/portable/unary.h"

#include <cmath>
#include <limits>

#include "kernels/common/ordering.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"
#include "kernels/common/wrapping.h"

namespace preheat {
namespace {

template <typename T>
T Clamp(T x, T low, T high) {
  const T raised = x < low ? low : x;
  return raised > high ? high : raised;
}

template <typename T>
T Sign(T x) {
  return static_cast<T>(static_cast<int>(x > 0) - static_cast<int>(x < 0));
}

template <typename T>
T GeluTanh(T x) {
  constexpr T kRootOfTwoOverPi = static_cast<T>(0.79788456080286535588);
  return x / 2 * (1 + std::tanh(kRootOfTwoOverPi * (x + static_cast<T>(0.044715) * x * x * x)));
}

template <typename T>
T Softplus(T x) {
  return x > 40 ? x : std::log1p(std::exp(x));
}

template <typename T>
void ApplyToFloats(const UnaryAttributes& unary, T* values, int64_t count) {
  constexpr T kRootOfHalf = static_cast<T>(0.70710678118654752440);
  const auto alpha = static_cast<T>(unary.alpha);
  const auto beta = static_cast<T>(unary.beta);
  const auto map = [=](auto function) {
    for (int64_t i = 0; i < count; ++i) values[i] = function(values[i]);
  };
  // clang-format off
  switch (unary.op) {
    case UnaryOp::kClamp: return map([=](T x) { return Clamp(x, alpha, beta); });
    case UnaryOp::kHardSwish: return map([](T x) { return x * Clamp<T>(x + 3, 0, 6) / 6; });
    case UnaryOp::kHardSigmoid: return map([](T x) { return Clamp<T>(x + 3, 0, 6) / 6; });
    case UnaryOp::kGelu: return map([=](T x) { return x / 2 * (1 + std::erf(x * kRootOfHalf)); });
    case UnaryOp::kGeluTanh: return map([](T x) { return GeluTanh(x); });
    case UnaryOp::kSilu: return map([](T x) { return x / (1 + std::exp(-x)); });
    case UnaryOp::kSigmoid: return map([](T x) { return 1 / (1 + std::exp(-x)); });
    case UnaryOp::kTanh: return map([](T x) { return std::tanh(x); });
    case UnaryOp::kLeakyRelu: return map([=](T x) { return x > 0 ? x : x * alpha; });
    case UnaryOp::kElu: return map([=](T x) { return x > 0 ? x : alpha * std::expm1(x * beta); });
    case UnaryOp::kAbs: return map([](T x) { return std::fabs(x); });
    case UnaryOp::kNegate: return map([](T x) { return -x; });
    case UnaryOp::kSquare: return map([](T x) { return x * x; });
    case UnaryOp::kSqrt: return map([](T x) { return std::sqrt(x); });
    case UnaryOp::kRsqrt: return map([](T x) { return 1 / std::sqrt(x); });
    case UnaryOp::kReciprocal: return map([](T x) { return 1 / x; });
    case UnaryOp::kExp: return map([](T x) { return std::exp(x); });
    case UnaryOp::kLog: return map([](T x) { return std::log(x); });
    case UnaryOp::kSin: return map([](T x) { return std::sin(x); });
    case UnaryOp::kCos: return map([](T x) { return std::cos(x); });
    case UnaryOp::kErf: return map([](T x) { return std::erf(x); });
    case UnaryOp::kFloor: return map([](T x) { return std::floor(x); });
    case UnaryOp::kCeil: return map([](T x) { return std::ceil(x); });
    case UnaryOp::kRound: return map([](T x) { return std::rint(x); });
    case UnaryOp::kTrunc: return map([](T x) { return std::trunc(x); });
    case UnaryOp::kSign: return map([](T x) { return Sign(x); });
    case UnaryOp::kExpm1: return map([](T x) { return std::expm1(x); });
    case UnaryOp::kLog1p: return map([](T x) { return std::log1p(x); });
    case UnaryOp::kLog2: return map([](T x) { return std::log2(x); });
    case UnaryOp::kLog10: return map([](T x) { return std::log10(x); });
    case UnaryOp::kTan: return map([](T x) { return std::tan(x); });
    case UnaryOp::kAsin: return map([](T x) { return std::asin(x); });
    case UnaryOp::kAcos: return map([](T x) { return std::acos(x); });
    case UnaryOp::kAtan: return map([](T x) { return std::atan(x); });
    case UnaryOp::kSinh: return map([](T x) { return std::sinh(x); });
    case UnaryOp::kCosh: return map([](T x) { return std::cosh(x); });
    case UnaryOp::kAsinh: return map([](T x) { return std::asinh(x); });
    case UnaryOp::kAcosh: return map([](T x) { return std::acosh(x); });
    case UnaryOp::kAtanh: return map([](T x) { return std::atanh(x); });
    case UnaryOp::kSoftplus: return map([](T x) { return Softplus(x); });
    case UnaryOp::kMish: return map([](T x) { return x * std::tanh(Softplus(x)); });
    default: return;
  }
  // clang-format on
}

int64_t SaturatedBound(double bound) {
  if (bound >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return bound > -0x1p63 ? static_cast<int64_t>(bound) : std::numeric_limits<int64_t>::min();
}

void ApplyToIntegers(const UnaryAttributes& unary, DType dtype, int64_t* values, int64_t count) {
  const auto map = [=](auto function) {
    for (int64_t i = 0; i < count; ++i) values[i] = function(values[i]);
  };
  const bool is_u64 = dtype == DType::kU64;
  switch (unary.op) {
    case UnaryOp::kClamp:
      return map([low = SaturatedBound(unary.alpha), high = SaturatedBound(unary.beta)](int64_t x) {
        return Clamp(x, low, high);
      });
    case UnaryOp::kAbs:
      return map([=](int64_t x) { return x < 0 && !is_u64 ? WrappingSubtract<int64_t>(0, x) : x; });
    case UnaryOp::kNegate:
      return map([](int64_t x) { return WrappingSubtract<int64_t>(0, x); });
    case UnaryOp::kSquare:
      return map([](int64_t x) { return WrappingMultiply(x, x); });
    case UnaryOp::kSign:
      return map([=](int64_t x) { return x < 0 && is_u64 ? 1 : Sign(x); });
    case UnaryOp::kBitwiseNot:
      return map([mask = int64_t{dtype == DType::kBool ? 1 : -1}](int64_t x) { return x ^ mask; });
    default:  // Rounding leaves an integer as it is.
      return;
  }
}

Status InferUnary(const Call& call, Results& results) {
  PREHEAT_TRY(CheckUnary(call.attributes<UnaryAttributes>(), call.input(0).dtype));
  return InferSame(call, results);
}

Status RunUnary(const Call& call) {
  const auto unary = call.attributes<UnaryAttributes>();
  const Tensor& in = call.input(0);
  const Tensor& out = call.output();
  const StridedWalk walk({&out, &in});
  WithWorkingType(in.dtype, [&](auto zero) {
    using T = decltype(zero);
    ForEachShortRun(call, walk, [&](const int64_t* offsets, int64_t length) {
      T values[kRunCapacity];
      LoadRun(in, offsets[1], walk.run_stride(1), length, values);
      if constexpr (std::is_integral_v<T>) {
        ApplyToIntegers(unary, in.dtype, values, length);
      } else {
        ApplyUnary(unary, values, length);
      }
      StoreRun(values, length, out, offsets[0], walk.run_stride(0));
    });
  });
  return Ok();
}

}  // namespace

Status CheckUnary(const UnaryAttributes& unary, DType dtype) {
  if (!InRange(unary.op, UnaryOp::kMish)) return Failure(Code::kUnsupported, "unknown unary operation {}", unary.op);
  if (!IsReal(dtype)) return Invalid("the operand must have a real dtype");
  switch (unary.op) {
    case UnaryOp::kClamp:
      if (IsNan(unary.alpha) || IsNan(unary.beta)) return Invalid("a bound is NaN");
      return dtype == DType::kU64 ? Failure(Code::kUnsupported, "u64 cannot be clamped") : Ok();
    case UnaryOp::kIdentity:
    case UnaryOp::kAbs:
    case UnaryOp::kNegate:
    case UnaryOp::kSquare:
    case UnaryOp::kFloor:
    case UnaryOp::kCeil:
    case UnaryOp::kRound:
    case UnaryOp::kTrunc:
    case UnaryOp::kSign:
      return Ok();
    case UnaryOp::kBitwiseNot:
      return IsFloat(dtype) ? Invalid("a bitwise operation needs integers or bool") : Ok();
    default:
      return IsFloat(dtype) ? Ok() : Invalid("the operation needs a float dtype");
  }
}

void ApplyUnary(const UnaryAttributes& unary, float* values, int64_t count) { ApplyToFloats(unary, values, count); }
void ApplyUnary(const UnaryAttributes& unary, double* values, int64_t count) { ApplyToFloats(unary, values, count); }

constexpr Kernel kUnary = Kernel("unary")
                              .Attributes<UnaryAttributes>(PREHEAT_UNARY_FIELDS("op"))
                              .Inputs(1)
                              .Infer(InferUnary)
                              .Run(RunUnary)
                              .Elementwise();

}  // namespace preheat
