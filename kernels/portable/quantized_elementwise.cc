#include "kernels/portable/quantized_elementwise.h"

#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

Status RunBinary(const Call& call) {
  const auto binary = call.attributes<QuantizedBinaryAttributes>();
  const Requantizer requantize(binary.result);
  const auto a_multiplier = static_cast<float>(binary.a_multiplier);
  const auto b_multiplier =
      static_cast<float>(binary.op == QuantizedBinaryOp::kSubtract ? -binary.b_multiplier : binary.b_multiplier);
  const StridedWalk walk({&call.output(), &call.input(0), &call.input(1)});
  ForEachShortRun(call, walk, [&](const int64_t* at, int64_t length) {
    const auto element = [&](const Tensor& tensor, int operand, int64_t i) -> int8_t& {
      return tensor.as<int8_t>()[at[operand] + i * walk.run_stride(operand)];
    };
    for (int64_t i = 0; i < length; ++i) {
      const float a = static_cast<float>(element(call.input(0), 1, i) - binary.a_zero_point) * a_multiplier;
      const float b = static_cast<float>(element(call.input(1), 2, i) - binary.b_zero_point) * b_multiplier;
      element(call.output(), 0, i) = requantize(binary.op == QuantizedBinaryOp::kMultiply ? a * b : a + b);
    }
  });
  return Ok();
}

Status RunLookUp(const Call& call) {
  const auto* table = call.input(1).as<uint8_t>();
  const StridedWalk walk({&call.output(), &call.input(0)});
  ForEachShortRun(call, walk, [&](const int64_t* at, int64_t length) {
    auto* out = call.output().as<uint8_t>() + at[0];
    const auto* x = call.input(0).as<uint8_t>() + at[1];
    for (int64_t i = 0; i < length; ++i) out[i * walk.run_stride(0)] = table[x[i * walk.run_stride(1)]];
  });
  return Ok();
}

}  // namespace

Status InferQuantizedBinary(const Call& call, Results& results) {
  const auto binary = call.attributes<QuantizedBinaryAttributes>();
  if (call.input(0).dtype != DType::kI8 || call.input(1).dtype != DType::kI8) return Invalid("the operands must be i8");
  if (!InRange(binary.op, QuantizedBinaryOp::kMultiply)) return Invalid("there is no operation {}", binary.op);
  if (!IsInt8(binary.a_zero_point) || !IsInt8(binary.b_zero_point)) {
    return Invalid("the zero points {} and {} are not both int8", binary.a_zero_point, binary.b_zero_point);
  }
  PREHEAT_TRY(CheckMultiplier(binary.a_multiplier));
  PREHEAT_TRY(CheckMultiplier(binary.b_multiplier));
  PREHEAT_TRY(CheckRequantization(binary.result));
  return AddBroadcastResult(call, DType::kI8, results);
}

Status InferLookUp(const Call& call, Results& results) {
  const Tensor& table = call.input(1);
  if (call.input(0).dtype != DType::kI8) return Invalid("the input must be i8");
  if (table.dtype != DType::kI8 || table.rank != 1 || table.sizes[0] != kLookUpEntries) {
    return Invalid("the table must be a vector of {} i8", kLookUpEntries);
  }
  return InferSame(call, results);
}

int LookUpUnitAxis(const Call& /*call*/, size_t operand) { return operand == 1 ? 0 : kAnyAxis; }

constexpr Kernel kQuantizedBinary = Kernel("quantized_binary")
                                        .Attributes<QuantizedBinaryAttributes>(PREHEAT_QUANTIZED_BINARY_FIELDS)
                                        .Inputs(2)
                                        .Infer(InferQuantizedBinary)
                                        .Run(RunBinary)
                                        .Elementwise();

constexpr Kernel kLookUp = Kernel("look_up")
                               .Inputs(2)
                               .Infer(InferLookUp)
                               .NeedsUnitAxis(LookUpUnitAxis)
                               .Run(RunLookUp)
                               .MayOverwriteInput(0)
                               .KeepsDimOrder();

}  // namespace preheat
