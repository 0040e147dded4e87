// What the shape rules of the kernels with packed weights share. Their operands are (x, packed weights, bias?,
// residual?), where a bias may have been packed with the weights instead.
#pragma once

#include "kernels/common/operands.h"
#include "kernels/common/shape_rules.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/gemm/layout_attributes.h"
#include "runtime/kernel.h"

namespace preheat {

// The K of weights[N, other axes...], which is the size of one column. It saturates.
int64_t ColumnLength(const Tensor& weights);

// Checks that each matrix of the packed weights is `count` elements of this dtype.
Status CheckPackedSize(const Call& call, DType dtype, int64_t count);
// Checks the layout of quantized weights, and that the packed weights are one matrix of it.
Status CheckQuantizedWeights(const Call& call, const QuantizedWeightAttributes& weights);
// Checks a float GEMM's key and its operands. With products in bf16, each run of the input has an even length. In f16
// the bias must have been packed, and the residual must have all `n` columns.
Status CheckFloatGemm(const Call& call, const GemmKey& key, int64_t run_length, int64_t n);

// The type of GEMM that a call of a kernel for `type` stands for. In a Plan of version 1, the kernels for f16 have the
// operands of those for bf16. Such a call must pass verification, and is then migrated to f32.
inline GemmType GemmTypeOf(const Call& call, GemmType type) {
  return type == GemmType::kF16 && call.input(gemm_input::kX).dtype == DType::kF32 ? GemmType::kBf16 : type;
}

// The input as a GEMM of this type reads it, and the scratch that this needs.
inline LocalTensor GemmInput(const Call& call, GemmType type, std::byte* scratch) {
  return type == GemmType::kF16 ? LocalTensor(call.input(gemm_input::kX)) : InputAsF32(call, scratch);
}
inline int64_t GemmInputBytes(const Call& call, GemmType type) {
  return type == GemmType::kF16 ? 0 : InputAsF32Bytes(call);
}

// Runs the shape rule of the primitive that a kernel stands for. `weights` has no data, and takes the place of the
// packed ones. The input is taken to have their dtype.
Status InferUnpacked(const Call& call, Kernel::InferFunction primitive, const Tensor& weights,
                     Span<const int64_t> words, Results& results);

// The attributes with which dynamic_matmul and dynamic_conv begin. Their input is i8, and they have a fifth operand of
// scales, both as quantize_dynamically gives them. Each scale serves an equal share of the result's rows.
struct DynamicGemmAttributes {
  QuantizedWeightAttributes weights;
  DType dtype;  // That of the bias, the residual and the result.
};
#define PREHEAT_DYNAMIC_GEMM_FIELDS PREHEAT_QUANTIZED_WEIGHT_FIELDS " dtype:t"

// The shape rule of those two, given the sizes that the weights have for the primitive.
Status InferDynamicGemm(const Call& call, Kernel::InferFunction primitive, Span<const int64_t> weight_sizes,
                        Span<const int64_t> primitive_words, Results& results);

// What all kernels of these operands have in common, if they give floats.
constexpr Kernel FloatGemmKernel(const char* name, uint8_t optional_inputs = 2) {
  return Kernel(name).Inputs(2, optional_inputs).NeedsUnitAxis(LastAxisOfEach).MayOverwriteInput(gemm_input::kResidual);
}

}  // namespace preheat
