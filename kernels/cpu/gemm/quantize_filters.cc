#include "kernels/cpu/gemm/quantize_filters.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "kernels/common/shape_rules.h"
#include "kernels/cpu/isa/vector_kernels.h"

namespace preheat {
namespace {

constexpr int kLevels = 127;

Status Infer(const Call& call, Results& results) {
  const Tensor& weight = call.input(0);
  if (weight.dtype != DType::kF32 || weight.rank != 2) return Invalid("the weights must be a matrix of f32");
  results.Add(DType::kI8, weight.shape());
  results.Add(DType::kF32, weight.shape()).sizes[1] = 1;
  return Ok();
}

Status Run(const Call& call) {
  const Tensor& weight = call.input(0);
  const Tensor& levels = call.output(0);
  const Tensor& scales = call.output(1);
  const VectorKernels& vectors = HostVectorKernels();
  for (int64_t row = 0; row < weight.sizes[0]; ++row) {
    const float* filter = weight.as<float>() + row * weight.strides[0];
    float low = 0;
    float high = 0;
    const bool is_finite = vectors.extend_range(filter, weight.sizes[1], low, high);
    const float scale = is_finite ? std::max(std::max(high, -low) / kLevels, FLT_MIN) : NAN;
    scales.as<float>()[row * scales.strides[0]] = scale;
    vectors.quantize(filter, weight.sizes[1], 1 / scale, 0, -kLevels, kLevels,
                     levels.as<int8_t>() + row * levels.strides[0]);
  }
  return Ok();
}

}  // namespace

constexpr Kernel kQuantizeFilters =
    Kernel("quantize_filters").Inputs(1).Infer(Infer).NeedsUnitAxis(LastAxisOfEach).Run(Run);

}  // namespace preheat
