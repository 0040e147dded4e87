// Builds the nodes of the patterns that kernels/portable/quantize.h describes.
#pragma once

#include "kernels/portable/quantize.h"
#include "prepare/graph/builder.h"

namespace preheat {

// The affine map from integers to reals: (integer - zero_point) * scale.
struct Affine {
  Value* scale;
  Value* zero_point;  // Null means a zero point of 0.
};
Affine AffineOf(Builder& b, double scale, int64_t zero_point);

// Fails the builder if the scale is a constant number that is not positive and finite. Dequantizing takes any scale.
Value* Quantize(Builder& b, Value* x, const Affine& affine, const QuantizeAttributes& attributes);
inline Value* Dequantize(Builder& b, Value* q, const Affine& affine, DType dtype) {
  return b.Add(kDequantize, {q, affine.scale, affine.zero_point}, DequantizeAttributes{dtype, 0, 0, 0, 0});
}

// Chooses int8 parameters for each position of the axes before `first_axis`, as per-token quantization does.
Affine ChoosePerToken(Builder& b, Value* x, int64_t first_axis);

}  // namespace preheat
