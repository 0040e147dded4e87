#include "prepare/import/quantization.h"

#include <cmath>
#include <limits>

namespace preheat {

Affine AffineOf(Builder& b, double scale, int64_t zero_point) {
  if (zero_point < QuantizedMin(DType::kI32) || zero_point > QuantizedMax(DType::kI32)) {
    return {b.Fail(BadModel("the zero point {} is beyond 32 bits", zero_point)), nullptr};
  }
  return {b.Real(scale, DType::kF32), zero_point == 0 ? nullptr : b.Integer(zero_point, DType::kI32)};
}

Value* Quantize(Builder& b, Value* x, const Affine& affine, const QuantizeAttributes& attributes) {
  const std::optional<Estimate>& scale = affine.scale->estimate;
  if (scale && scale->exact && !(scale->real > 0 && std::isfinite(scale->real))) {
    return b.Fail(BadModel("a scale to quantize by must be positive and finite, not {}", scale->real));
  }
  return b.Add(kQuantize, {x, affine.scale, affine.zero_point}, attributes);
}

Affine ChoosePerToken(Builder& b, Value* x, int64_t first_axis) {
  const ChooseQuantizationAttributes choose{first_axis, QuantizedMin(DType::kI8), QuantizedMax(DType::kI8),
                                            std::numeric_limits<float>::epsilon(), 1};
  const Values chosen = b.AddAll(kChooseQuantization, {x}, choose);
  return {chosen[0], chosen[1]};
}

}  // namespace preheat
