// XNNPACK: src/f32-qs8-vcvt/gen/f32-qs8-vcvt-scalar-imagic-u1.c
// XNNPACK: src/qs8-f32-vcvt/gen/qs8-f32-vcvt-scalar-u1.c
// XNNPACK: src/qs8-vadd/gen/qs8-vadd-minmax-scalar-u4.c
// XNNPACK: src/qs8-vmul/gen/qs8-vmul-minmax-fp32-scalar-u4.c
// XNNPACK: src/x8-lut/gen/x8-lut-scalar-u4.c
#include "kernels/cortex_m/int8_elementwise.h"

#include "kernels/cortex_m/range.h"
#include "kernels/cortex_m/spans.h"
#include "kernels/portable/quantized_elementwise.h"
#include "xnnpack/lut.h"
#include "xnnpack/vbinary.h"
#include "xnnpack/vcvt.h"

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

Status RunQuantize(const Call& call) {
  const auto encoding = call.attributes<CortexEncodingAttributes>();
  const Range range(encoding.numbers);
  const xnn_f32_qs8_cvt_params params{
      {1 / static_cast<float>(encoding.scale), static_cast<int16_t>(encoding.numbers.zero_point)}};
  return ForEachDenseSpan<float, int8_t>(call, kAbsent, [&](Index count, int8_t* to, const float* x, const float*) {
    xnn_f32_qs8_vcvt_ukernel__scalar_imagic_u1(count * sizeof(float), x, to, &params);
    range.Clamp(to, count);
  });
}

Status RunDequantize(const Call& call) {
  const auto encoding = call.attributes<CortexEncodingAttributes>();
  const xnn_qs8_f32_cvt_params params{
      {static_cast<int32_t>(encoding.numbers.zero_point), static_cast<float>(encoding.scale)}};
  return ForEachDenseSpan<int8_t, float>(call, kAbsent, [&](Index count, float* to, const int8_t* x, const int8_t*) {
    xnn_qs8_f32_vcvt_ukernel__scalar_u1(count, x, to, &params);
  });
}

// The add works in fixed point with this many fraction bits. Its sums fit in 32 bits below kMaxAddMultiplier.
constexpr int kAddShift = 19;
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
  xnn_qs8_add_minmax_params params{};
  auto& add = params.scalar;
  add.a_multiplier = fixed(binary.a_multiplier);
  add.b_multiplier = fixed(binary.b_multiplier) * (binary.op == QuantizedBinaryOp::kSubtract ? -1 : 1);
  add.bias = (1 << (kAddShift - 1)) - add.a_multiplier * static_cast<int32_t>(binary.a_zero_point) -
             add.b_multiplier * static_cast<int32_t>(binary.b_zero_point);
  add.shift = kAddShift;
  add.output_zero_point = static_cast<int16_t>(binary.result.zero_point);
  add.output_min = static_cast<int8_t>(binary.result.min);
  add.output_max = static_cast<int8_t>(binary.result.max);
  return ForEachDenseSpan<int8_t, int8_t>(call, call.input(1),
                                          [&](Index count, int8_t* to, const int8_t* a, const int8_t* b) {
                                            xnn_qs8_vadd_minmax_ukernel__scalar_u4(count, a, b, to, &params);
                                          });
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
  return ForEachDenseSpan<uint8_t, uint8_t>(call, kAbsent,
                                            [&](Index count, uint8_t* to, const uint8_t* x, const uint8_t*) {
                                              xnn_x8_lut_ukernel__scalar_u4(count, x, to, table);
                                            });
}

constexpr Kernel Binary(const char* name) {
  return Kernel(name).Attributes<QuantizedBinaryAttributes>(PREHEAT_QUANTIZED_BINARY_FIELDS).Inputs(2).Elementwise();
}

constexpr Kernel Conversion(const char* name) {
  return Kernel(name)
      .Attributes<CortexEncodingAttributes>("scale:f " PREHEAT_REQUANTIZATION_FIELDS)
      .Inputs(1)
      .KeepsDimOrder();
}

}  // namespace
}  // namespace cortex

constexpr Kernel kCortexQuantize = cortex::Conversion("cortex_quantize")
                                       .Infer(cortex::InferConversion<DType::kF32, DType::kI8>)
                                       .Run(cortex::RunQuantize);
constexpr Kernel kCortexDequantize = cortex::Conversion("cortex_dequantize")
                                         .Infer(cortex::InferConversion<DType::kI8, DType::kF32>)
                                         .Run(cortex::RunDequantize);

constexpr Kernel kCortexInt8Add = cortex::Binary("cortex_int8_add").Infer(cortex::InferAdd).Run(cortex::RunAdd);
constexpr Kernel kCortexInt8Multiply =
    cortex::Binary("cortex_int8_multiply").Infer(cortex::InferMultiply).Run(cortex::RunMultiply);

constexpr Kernel kCortexLookUp = Kernel("cortex_look_up")
                                     .Inputs(2)
                                     .Infer(InferLookUp)
                                     .NeedsUnitAxis(LookUpUnitAxis)
                                     .Run(cortex::RunLookUp)
                                     .MayOverwriteInput(0)
                                     .KeepsDimOrder();

}  // namespace preheat
