#include "kernels/cortex_m/activation.h"

#include <cmath>

namespace preheat::cortex {
namespace {

[[gnu::always_inline]] inline float Clamp(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return raised > high ? high : raised;
}

}  // namespace

bool Activation::Has(UnaryOp op) {
  return InRange(op, UnaryOp::kHardSigmoid) || op == UnaryOp::kLeakyRelu || op == UnaryOp::kAbs ||
         op == UnaryOp::kNegate || op == UnaryOp::kSquare;
}

void Activation::Apply(const float* from, Index from_step, Index count, float* to, Index to_step) const {
  const auto map = [=](auto function) {
    for (Index i = 0; i < count; ++i) to[i * to_step] = function(from[i * from_step]);
  };
  const float alpha = alpha_;
  const float beta = beta_;
  // clang-format off
  switch (static_cast<UnaryOp>(op_)) {
    case UnaryOp::kClamp: return map([=](float x) { return Clamp(x, alpha, beta); });
    case UnaryOp::kHardSwish: return map([](float x) { return x * Clamp(x + 3, 0, 6) / 6; });
    case UnaryOp::kHardSigmoid: return map([](float x) { return Clamp(x + 3, 0, 6) / 6; });
    case UnaryOp::kLeakyRelu: return map([=](float x) { return x > 0 ? x : x * alpha; });
    case UnaryOp::kAbs: return map([](float x) { return std::fabs(x); });
    case UnaryOp::kNegate: return map([](float x) { return -x; });
    case UnaryOp::kSquare: return map([](float x) { return x * x; });
    default: return map([](float x) { return x; });
  }
  // clang-format on
}

}  // namespace preheat::cortex
