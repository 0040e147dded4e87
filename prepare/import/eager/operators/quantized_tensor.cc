#include "prepare/import/eager/operators/quantized_tensor.h"

#include "prepare/import/operators/promotion.h"
#include "prepare/import/quantization.h"

namespace preheat::eager {
namespace {

constexpr int64_t kUnsignedShift = 128;

Value* Shifted(Builder& b, Value* zero_point, int64_t shift) {
  if (IsFloat(zero_point->type.dtype))
    return Binary(b, BinaryOp::kAdd, zero_point, b.Integer(shift, zero_point->type.dtype));
  Value* sum = Binary(b, BinaryOp::kAdd, Convert(b, zero_point, DType::kI64), b.Integer(shift));
  return Operand{sum}.known() ? b.Integer(sum->estimate->integer) : sum;
}

// Returns the scale and zero point, reshaped so that they broadcast to x.
Affine AffineFor(Builder& b, const Quantization& quantization, const Value* x) {
  const Operand scale{quantization.scale};
  const Operand zero_point{quantization.zero_point};
  if (scale.known() && zero_point.known() && !IsFloat(zero_point.dtype())) {
    return AffineOf(b, scale.value->estimate->real, zero_point.value->estimate->integer);
  }
  const auto spread = [&](Value* parameter) {
    if (parameter->type.rank == 0 || x->type.rank == 0) return parameter;
    Dims sizes(x->type.rank, 1);
    sizes[NormalizeAxis(b, quantization.axis, x->type.rank)] = SizeOf(b, parameter, 0);
    return Reshape(b, parameter, sizes);
  };
  return {spread(Cast(b, scale.value, DType::kF32)), spread(zero_point.value)};
}

}  // namespace

Value* RealsOf(Builder& b, const Datum& quantized) {
  if (!quantized.quantization) return b.Fail(BadModel("an argument must be a quantized tensor"));
  if (quantized.quantization->type == QuantizedType::kQUInt4x2) {
    return b.Fail(Unsupported("quint4x2 tensors are not supported"));
  }
  return Dequantize(b, quantized.value, AffineFor(b, *quantized.quantization, quantized.value), DType::kF32);
}

Quantization AsInPyTorch(Builder& b, const Datum& quantized) {
  if (!quantized.quantization) {
    Value* placeholder = b.Fail(BadModel("an argument must be a quantized tensor"));
    return {QuantizedType::kQInt8, placeholder, placeholder};
  }
  Quantization quantization = *quantized.quantization;
  if (quantization.type == QuantizedType::kQUInt8 && quantized.value->type.dtype == DType::kI8) {
    quantization.zero_point = Shifted(b, quantization.zero_point, kUnsignedShift);
  }
  return quantization;
}

Datum Quantized(Builder& b, Value* reals, Quantization to) {
  if (to.type == QuantizedType::kQUInt8) to.zero_point = Shifted(b, to.zero_point, -kUnsignedShift);
  const DType dtype = to.type == QuantizedType::kQInt32 ? DType::kI32 : DType::kI8;
  const QuantizeAttributes range{dtype, QuantizedMin(dtype), QuantizedMax(dtype), 0};
  return Datum::Tensor(Quantize(b, reals, AffineFor(b, to, reals), range), to);
}

}  // namespace preheat::eager
