#include "kernels/cortex_m/float_elementwise.h"

#include <cmath>

#include "kernels/common/ordering.h"
#include "kernels/common/shape_rules.h"
#include "kernels/cortex_m/activation.h"
#include "kernels/cortex_m/spans.h"
#include "kernels/portable/binary.h"

namespace preheat {
namespace cortex {
namespace {

Status InferFloats(const Call& call, bool has_operation, Results& results) {
  for (const Tensor& input : call.inputs) has_operation = has_operation && input.dtype == DType::kF32;
  if (!has_operation) return Declined("the kernel lacks this operation or dtype");
  return AddBroadcastResult(call, DType::kF32, results);
}

Status InferUnary(const Call& call, Results& results) {
  return InferFloats(call, Activation::Has(call.attributes<UnaryAttributes>().op), results);
}

Status RunUnary(const Call& call) {
  const Activation activation(call.attributes<UnaryAttributes>());
  ForEachSpan(call.output(), call.input(0), kAbsent, [&](const Spans& spans) {
    activation.Apply(spans.of<float>(1).first, spans.steps[1], spans.length, spans.of<float>(0).first, spans.steps[0]);
  });
  return Ok();
}

Status InferExponential(const Call& call, Results& results) {
  const UnaryOp op = call.attributes<UnaryAttributes>().op;
  return InferFloats(
      call, op == UnaryOp::kExp || op == UnaryOp::kSigmoid || op == UnaryOp::kSilu || op == UnaryOp::kTanh, results);
}

Status RunExponential(const Call& call) {
  return Map<float, float>(call, [op = call.attributes<UnaryAttributes>().op](float x) {
    if (op == UnaryOp::kTanh) return std::tanh(x);
    if (op == UnaryOp::kExp) return std::exp(x);
    return (op == UnaryOp::kSilu ? x : 1) / (1 + std::exp(-x));
  });
}

Status InferBinary(const Call& call, Results& results) {
  const auto binary = call.attributes<BinaryAttributes>();
  return InferFloats(call, InRange(binary.op, BinaryOp::kMaximum) && Activation::Has(binary.activation.op), results);
}

void ApplyBinary(BinaryOp op, const Spans& spans) {
  // clang-format off
  switch (op) {
    case BinaryOp::kAdd: return Combine<float>(spans, [](float a, float b) { return a + b; });
    case BinaryOp::kSubtract: return Combine<float>(spans, [](float a, float b) { return a - b; });
    case BinaryOp::kMultiply: return Combine<float>(spans, [](float a, float b) { return a * b; });
    case BinaryOp::kDivide: return Combine<float>(spans, [](float a, float b) { return a / b; });
    default: return Combine<float>(spans, op == BinaryOp::kMinimum ? Minimum<float> : Maximum<float>);
  }
  // clang-format on
}

Status RunBinary(const Call& call) {
  const auto binary = call.attributes<BinaryAttributes>();
  const Activation activation(binary.activation);
  ForEachSpan(call.output(), call.input(0), call.input(1), [&](const Spans& spans) {
    ApplyBinary(binary.op, spans);
    activation.Apply(spans.of<float>(0).first, spans.length, spans.steps[0]);
  });
  return Ok();
}

constexpr Kernel Function(const char* name) {
  return Kernel(name).Attributes<UnaryAttributes>(PREHEAT_UNARY_FIELDS("op")).Inputs(1).Elementwise();
}

}  // namespace
}  // namespace cortex

constexpr Kernel kCortexUnary =
    cortex::Trimmed(cortex::Function("cortex_unary").Infer(cortex::InferUnary).Run(cortex::RunUnary));
constexpr Kernel kCortexExponential =
    cortex::Trimmed(cortex::Function("cortex_exponential").Infer(cortex::InferExponential).Run(cortex::RunExponential));
constexpr Kernel kCortexBinary = cortex::Trimmed(Kernel("cortex_binary")
                                                     .Attributes<BinaryAttributes>(PREHEAT_BINARY_FIELDS)
                                                     .Inputs(2)
                                                     .Infer(cortex::InferBinary)
                                                     .Run(cortex::RunBinary)
                                                     .Elementwise());

}  // namespace preheat
