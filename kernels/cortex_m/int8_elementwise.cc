// XNNPACK: src/qs8-vmul/gen/qs8-vmul-minmax-fp32-scalar-u4.c
#include "kernels/cortex_m/int8_elementwise.h"

#include "kernels/cortex_m/range.h"
#include "kernels/cortex_m/spans.h"
#include "kernels/portable/quantized_elementwise.h"
#include "xnnpack/vbinary.h"

namespace preheat {
namespace cortex {
namespace {

template <DType kFrom, DType kTo>
Status InferConversion(const Call& call, Results& results) {
  const auto encoding = call.attributes<CortexEncodingAttributes>();
  if (call.input(0).dtype != kFrom || !IsScale(encoding.scale)) {
    return Invalid("the input's dtype or the scale is wrong");
  }
  results.Add(kTo, call.input(0).shape());
  return CheckRequantization(encoding.numbers);
}

// The walk follows the input, whose elements are then adjacent even if the result has another dim order.
Status RunQuantize(const Call& call) {
  const auto encoding = call.attributes<CortexEncodingAttributes>();
  const float inverse_scale = 1 / static_cast<float>(encoding.scale);
  ForEachSpan(call.input(0), call.output(), kAbsent, [&](const Spans& spans) {
    const Index count = spans.steps[0] == 1 ? spans.length : 1;
    for (Index i = 0; i < spans.length; i += count) {
      QuantizeSpan(&spans.of<float>(0)[i], count, inverse_scale, encoding.numbers,
                   {&spans.of<int8_t>(1)[i], spans.steps[1]});
    }
  });
  return Ok();
}

Status RunDequantize(const Call& call) {
  const auto encoding = call.attributes<CortexEncodingAttributes>();
  const float scale = static_cast<float>(encoding.scale);
  return ForEachDenseSpan<int8_t, float>(call, kAbsent, [&](Index count, float* to, const int8_t* x, const int8_t*) {
    DequantizeSpan(x, count, scale, static_cast<int32_t>(encoding.numbers.zero_point), to);
  });
}

// Below this, the sums of the add fit in 32 bits.
constexpr float kMaxAddMultiplier = 8;

Status InferAdd(const Call& call, Results& results) {
  PREHEAT_TRY(InferQuantizedBinary(call, results));
  const auto binary = call.attributes<QuantizedBinaryAttributes>();
  const bool fits = binary.op != QuantizedBinaryOp::kMultiply && binary.a_multiplier < kMaxAddMultiplier &&
                    binary.b_multiplier < kMaxAddMultiplier;
  return fits ? Ok() : Declined("the kernel lacks this operation or these scales");
}

Status RunAdd(const Call& call) {
  const auto binary = call.attributes<QuantizedBinaryAttributes>();
  const auto fixed = [](double multiplier) {
    return (static_cast<int32_t>(static_cast<float>(multiplier) * (2 << kAddShift)) + 1) / 2;
  };
  FixedPointAdd add{fixed(binary.a_multiplier), fixed(binary.b_multiplier), 1 << (kAddShift - 1)};
  if (binary.op == QuantizedBinaryOp::kSubtract) add.b_multiplier = -add.b_multiplier;
  add.bias -= add.a_multiplier * static_cast<int32_t>(binary.a_zero_point) +
              add.b_multiplier * static_cast<int32_t>(binary.b_zero_point);
  return ForEachDenseSpan<int8_t, int8_t>(
      call, call.input(1),
      [&](Index count, int8_t* to, const int8_t* a, const int8_t* b) { AddSpan(a, b, count, add, binary.result, to); });
}

Status InferMultiply(const Call& call, Results& results) {
  PREHEAT_TRY(InferQuantizedBinary(call, results));
  const auto binary = call.attributes<QuantizedBinaryAttributes>();
  if (binary.op != QuantizedBinaryOp::kMultiply) return Declined("the kernel lacks this operation");
  return CheckMultiplier(binary.a_multiplier * binary.b_multiplier);
}

Status RunMultiply(const Call& call) {
  const auto binary = call.attributes<QuantizedBinaryAttributes>();
  xnn_qs8_mul_minmax_params params{};
  auto& multiply = params.scalar;
  multiply.a_zero_point = static_cast<int8_t>(binary.a_zero_point);
  multiply.b_zero_point = static_cast<int8_t>(binary.b_zero_point);
  multiply.scale = static_cast<float>(binary.a_multiplier * binary.b_multiplier);
  multiply.output_zero_point = static_cast<int8_t>(binary.result.zero_point);
  multiply.output_min = static_cast<int8_t>(binary.result.min);
  multiply.output_max = static_cast<int8_t>(binary.result.max);
  return ForEachDenseSpan<int8_t, int8_t>(call, call.input(1),
                                          [&](Index count, int8_t* to, const int8_t* a, const int8_t* b) {
                                            xnn_qs8_vmul_minmax_fp32_ukernel__scalar_u4(count, a, b, to, &params);
                                          });
}

Status RunLookUp(const Call& call) {
  const auto* table = call.input(1).as<uint8_t>();
  return ForEachDenseSpan<uint8_t, uint8_t>(
      call, kAbsent,
      [&](Index count, uint8_t* to, const uint8_t* x, const uint8_t*) { LookUpSpan(x, count, table, to); });
}

constexpr Kernel Binary(const char* name) {
  return Kernel(name).Attributes<QuantizedBinaryAttributes>(PREHEAT_QUANTIZED_BINARY_FIELDS).Inputs(2).Elementwise();
}

constexpr Kernel Conversion(const char* name) {
  return Kernel(name).Attributes<CortexEncodingAttributes>("scale:f " PREHEAT_REQUANTIZATION_FIELDS).Inputs(1);
}

}  // namespace
}  // namespace cortex

constexpr Kernel kCortexQuantize = cortex::Trimmed(cortex::Conversion("cortex_quantize")
                                                       .Infer(cortex::InferConversion<DType::kF32, DType::kI8>)
                                                       .Run(cortex::RunQuantize));
constexpr Kernel kCortexDequantize = cortex::Trimmed(cortex::Conversion("cortex_dequantize")
                                                         .Infer(cortex::InferConversion<DType::kI8, DType::kF32>)
                                                         .Run(cortex::RunDequantize)
                                                         .KeepsDimOrder());

constexpr Kernel kCortexInt8Add =
    cortex::Trimmed(cortex::Binary("cortex_int8_add").Infer(cortex::InferAdd).Run(cortex::RunAdd));
constexpr Kernel kCortexInt8Multiply =
    cortex::Trimmed(cortex::Binary("cortex_int8_multiply").Infer(cortex::InferMultiply).Run(cortex::RunMultiply));

constexpr Kernel kCortexLookUp = cortex::Trimmed(Kernel("cortex_look_up")
                                                     .Inputs(2)
                                                     .Infer(InferLookUp)
                                                     .NeedsUnitAxis(LookUpUnitAxis)
                                                     .Run(cortex::RunLookUp)
                                                     .MayOverwriteInput(0)
                                                     .KeepsDimOrder());

}  // namespace preheat
