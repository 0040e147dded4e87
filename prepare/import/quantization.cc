#include "prepare/import/quantization.h"

#include <limits>

#include "kernels/common/local_tensor.h"

namespace preheat {

Value* CheckedScales(Builder& b, Value* scales) {
  if (scales->slot == nullptr || !IsFloat(scales->type.dtype)) return scales;
  const Status status = CheckScales(LocalTensor(scales->type, const_cast<std::byte*>(scales->slot->bytes.data())));
  return status.ok() ? scales : b.Fail(BadModel("{}", Error(status).message()));
}

Affine AffineOf(Builder& b, double scale, int64_t zero_point) {
  if (!(scale >= std::numeric_limits<float>::denorm_min() && scale <= std::numeric_limits<float>::max())) {
    return {b.Fail(BadModel("a scale must be positive and finite, not {}", scale)), nullptr};
  }
  if (zero_point < QuantizedMin(DType::kI32) || zero_point > QuantizedMax(DType::kI32)) {
    return {b.Fail(BadModel("the zero point {} is beyond 32 bits", zero_point)), nullptr};
  }
  return {b.Real(scale, DType::kF32), zero_point == 0 ? nullptr : b.Integer(zero_point, DType::kI32)};
}

Affine ChoosePerToken(Builder& b, Value* x, int64_t first_axis) {
  const ChooseQuantizationAttributes choose{first_axis, QuantizedMin(DType::kI8), QuantizedMax(DType::kI8),
                                            std::numeric_limits<float>::epsilon(), 1};
  const Values chosen = b.AddAll(kChooseQuantization, {x}, choose);
  return {chosen[0], chosen[1]};
}

}  // namespace preheat
