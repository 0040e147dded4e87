// Converts between quantized tensors and floats, in the patterns that kernels/portable/quantize.h describes.
#pragma once

#include "prepare/graph/builder.h"
#include "prepare/import/eager/operators/datum.h"

namespace preheat::eager {

// Dequantizes a tensor to f32.
Value* RealsOf(Builder& b, const Datum& quantized);

// Returns a quantized tensor's parameters, with the zero point that PyTorch would report.
Quantization AsInPyTorch(Builder& b, const Datum& quantized);

// Quantizes `reals` with parameters in PyTorch's convention.
Datum Quantized(Builder& b, Value* reals, Quantization to);

}  // namespace preheat::eager
