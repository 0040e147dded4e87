#include "kernels/cpu/gemm/operands.h"

#include "kernels/cpu/formula/formula_epilogue.h"

namespace preheat {

int64_t ColumnLength(const Tensor& weights) {
  int64_t k = 1;
  for (int axis = 1; axis < weights.rank; ++axis) k = SaturatingMultiply(k, weights.sizes[axis]);
  return k;
}

Status CheckPackedSize(const Call& call, DType dtype, int64_t count) {
  const Tensor& packed = call.input(gemm_input::kWeight);
  if (packed.dtype != dtype || packed.rank == 0) return Invalid("the packed weights have the wrong dtype or rank");
  if (call.Agree(packed.size(-1), count)) return Ok();
  return Invalid("the weights do not fit the input: packed, they are {} numbers rather than {}", packed.size(-1),
                 count);
}

Status CheckQuantizedWeights(const Call& call, const QuantizedWeightAttributes& weights) {
  PREHEAT_TRY(weights.Check());
  if (call.input(gemm_input::kWeight).rank != 1) return Invalid("quantized weights are packed into a vector");
  return CheckPackedSize(call, DType::kU8, PackedBytes(weights.key().layout, weights.format));
}

Status CheckFloatGemm(const Call& call, const GemmKey& key, int64_t run_length, int64_t n) {
  PREHEAT_TRY(CheckKey(key));
  if (call.input(gemm_input::kRowScales).present()) return Invalid("takes no row scales");
  const DType dtype = call.input(gemm_input::kX).dtype;
  if (key.layout.type == GemmType::kF32) return ComputesInF32(dtype) ? Ok() : Invalid("takes only f32, f16 and bf16");
  if (key.layout.type == GemmType::kF16) {
    const Tensor& residual = call.input(gemm_input::kResidual);
    if (dtype != DType::kF16 || call.input(gemm_input::kBias).present()) return Invalid("takes only f16, and no bias");
    if (run_length % key.layout.kr != 0) return Invalid("this tile takes only an even number of channels");
    const bool is_whole = !residual.present() || (residual.rank > 0 && residual.size(-1) == n);
    return is_whole ? Ok() : Invalid("the residual must have all {} columns", n);
  }
  return dtype == DType::kF32 && run_length % 2 == 0 ? Ok() : Invalid("takes only f32 with an even number of channels");
}

Status InferUnpacked(const Call& call, Kernel::InferFunction primitive, const Tensor& weights,
                     Span<const int64_t> words, Results& results) {
  Tensor inputs[] = {call.input(gemm_input::kX), weights, call.input(gemm_input::kBias),
                     call.input(gemm_input::kResidual)};
  inputs[gemm_input::kX].dtype = weights.dtype;
  Call unpacked = call;
  unpacked.inputs = inputs;
  unpacked.attribute_words = words;
  PREHEAT_TRY(primitive(unpacked, results));
  return CheckFormulaEpilogue(call, results[0]);
}

Status InferDynamicGemm(const Call& call, Kernel::InferFunction primitive, Span<const int64_t> weight_sizes,
                        Span<const int64_t> primitive_words, Results& results) {
  const auto [weights, dtype] = call.attributes<DynamicGemmAttributes>();
  const Tensor& scales = call.input(gemm_input::kRowScales);
  PREHEAT_TRY(CheckQuantizedWeights(call, weights));
  if (call.input(gemm_input::kX).dtype != DType::kI8 || !ComputesInF32(dtype))
    return Invalid("this takes i8, and gives floats");
  if (scales.dtype != DType::kF32 || scales.rank != 2 || !call.Agree(scales.size(1), 2)) {
    return Invalid("the scales and zero points must be pairs of f32");
  }
  const Tensor unpacked{nullptr, dtype, static_cast<int>(weight_sizes.size()), weight_sizes.data()};
  PREHEAT_TRY(InferUnpacked(call, primitive, unpacked, primitive_words, results));
  if (!results[0].IsValid()) return Invalid("the result would be far too large");
  const int64_t rows = results[0].ElementCount() / weights.format.n;
  if (rows != 0 && !call.Agree(scales.size(0) == 0 ? 1 : rows % scales.size(0), 0)) {
    return Invalid("{} rows cannot share {} scales", rows, scales.size(0));
  }
  return Ok();
}

}  // namespace preheat
