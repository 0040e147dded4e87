#pragma once

#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/cpu/simd/vector_math.h"

namespace preheat {

template <typename Isa>
class ElementwiseLoops {
 public:
  using T = typename Isa::Element;

  static void Clamp(float min, float max, const MappedRows<T>& rows) {
    MapRows([low = Math::Of(min), high = Math::Of(max)](V x) { return Isa::Clamp(x, low, high); }, rows);
  }

  static bool Map(const UnaryAttributes& unary, const MappedRows<T>& rows) {
    const auto alpha = static_cast<float>(unary.alpha);
    const auto beta = static_cast<float>(unary.beta);
    const auto map = [&](auto function) {
      MapRows(function, rows);
      return true;
    };
    // clang-format off
    switch (unary.op) {
      case UnaryOp::kClamp: Clamp(alpha, beta, rows); return true;
      case UnaryOp::kHardSwish: return map([](V x) { return x * Math::Clamp(x + 3, 0, 6) * (1.0F / 6); });
      case UnaryOp::kHardSigmoid: return map([](V x) { return Math::Clamp(x + 3, 0, 6) * (1.0F / 6); });
      case UnaryOp::kGelu: return map([](V x) { return Math::Gelu(x); });
      case UnaryOp::kGeluTanh: return map([](V x) { return x * Math::Sigmoid(x * (x * x * 0.071354816F + 1.5957691F)); });
      case UnaryOp::kSilu: return map([](V x) { return x * Math::Sigmoid(x); });
      case UnaryOp::kSigmoid: return map([](V x) { return Math::Sigmoid(x); });
      case UnaryOp::kTanh: return map([](V x) { return Math::Tanh(x); });
      case UnaryOp::kLeakyRelu: return map([=](V x) { return x > 0 ? x : x * alpha; });
      case UnaryOp::kElu: return map([=](V x) { return x > 0 ? x : Math::Expm1(x * beta) * alpha; });
      case UnaryOp::kAbs: return map([](V x) { return Math::Abs(x); });
      case UnaryOp::kNegate: return map([](V x) { return -x; });
      case UnaryOp::kSquare: return map([](V x) { return x * x; });
      case UnaryOp::kSqrt: return map([](V x) { return Isa::Sqrt(x); });
      case UnaryOp::kRsqrt: return map([](V x) { return 1 / Isa::Sqrt(x); });
      case UnaryOp::kReciprocal: return map([](V x) { return 1 / x; });
      case UnaryOp::kExp: return map([](V x) { return Math::Exp(x); });
      case UnaryOp::kExpm1: return map([](V x) { return Math::Expm1(x); });
      case UnaryOp::kLog: return map([](V x) { return Math::Log(x); });
      case UnaryOp::kLog1p: return map([](V x) { return Log1p(x); });
      case UnaryOp::kSin: return map([](V x) { return Math::template Wave<false>(x); });
      case UnaryOp::kCos: return map([](V x) { return Math::template Wave<true>(x); });
      case UnaryOp::kErf: return map([](V x) { return Math::Clamp(Math::Erf(x), -1, 1); });
      case UnaryOp::kFloor: return map([](V x) { return Math::Floor(x); });
      case UnaryOp::kCeil: return map([](V x) { return -Math::Floor(-x); });
      case UnaryOp::kRound: return map([](V x) { return Math::Round(x); });
      case UnaryOp::kTrunc: return map([](V x) { return Math::WithSign(Math::Floor(Math::Abs(x)), x); });
      case UnaryOp::kSoftplus: return map([](V x) { return Math::Softplus(x); });
      case UnaryOp::kMish: return map([](V x) { return Math::Mish(x); });
      default: return false;
    }
    // clang-format on
  }

  static void Combine(BinaryOp op, const OperandRows<T>& a, const OperandRows<T>& b, int64_t rows, int64_t columns,
                      T* to, int64_t to_stride) {
    const auto combine = [&](auto function) { CombineRows(function, a, b, rows, columns, to, to_stride); };
    // clang-format off
    switch (op) {
      case BinaryOp::kAdd: return combine([](V x, V y) { return x + y; });
      case BinaryOp::kSubtract: return combine([](V x, V y) { return x - y; });
      case BinaryOp::kMultiply: return combine([](V x, V y) { return x * y; });
      case BinaryOp::kDivide: return combine([](V x, V y) { return x / y; });
      case BinaryOp::kMinimum: return combine([](V x, V y) { return Math::Minimum(x, y); });
      case BinaryOp::kMaximum: return combine([](V x, V y) { return Math::Maximum(x, y); });
      case BinaryOp::kPrelu: return combine([](V x, V y) { return x > V{} ? x : x * y; });
      default: return;
    }
    // clang-format on
  }

 private:
  using V = typename Isa::Vector;
  using Math = VectorMath<Isa>;

  // The ratio undoes the rounding of 1 + x.
  static V Log1p(V x) {
    const V sum = x + 1;
    const V kept = sum - 1;
    return kept == 0 ? x : Math::Log(sum) * (kept == x ? Math::Of(1) : x / kept);
  }

  template <typename Function>
  [[gnu::noinline, gnu::flatten]] static void MapRows(Function function, const MappedRows<T>& given) {
    for (MappedRows<T> rest = given; rest.rows > 0;
         --rest.rows, rest.from += rest.from_stride, rest.to += rest.to_stride) {
      Math::Fill(rest.to, rest.columns, [&](auto at) { return function(at(rest.from)); });
    }
  }

  template <typename Function>
  [[gnu::flatten]] static void CombineRows(Function function, OperandRows<T> a, OperandRows<T> b, int64_t rows,
                                           int64_t columns, T* to, int64_t to_stride) {
    for (; rows > 0 && columns > 0; --rows, a.data += a.stride, b.data += b.stride, to += to_stride) {
      if (b.repeats) {
        const V y = Isa::Splat(*b.data);
        const V x = Isa::Splat(*a.data);
        Math::Fill(to, columns, [&](auto at) { return function(a.repeats ? x : at(a.data), y); });
      } else if (a.repeats) {
        const V x = Isa::Splat(*a.data);
        Math::Fill(to, columns, [&](auto at) { return function(x, at(b.data)); });
      } else {
        Math::Fill(to, columns, [&](auto at) { return function(at(a.data), at(b.data)); });
      }
    }
  }
};

}  // namespace preheat
