// Arithmetic kernels take only real dtypes, so these kernels split complex tensors into parts and join them again.
#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The dtype of the real and imaginary parts of a complex dtype. A real dtype is returned unchanged.
constexpr DType PartType(DType t) {
  return t == DType::kC32 ? DType::kF16 : t == DType::kC64 ? DType::kF32 : t == DType::kC128 ? DType::kF64 : t;
}
// The narrowest complex dtype whose parts hold a float dtype.
constexpr DType ComplexType(DType t) {
  return t == DType::kF16 ? DType::kC32 : t == DType::kF64 ? DType::kC128 : DType::kC64;
}

// A view of a complex tensor with a new last axis, of its real and imaginary parts.
extern const Kernel kParts;

// complex(real, imaginary), broadcasting. Both are f16, f32 or f64.
extern const Kernel kComplex;

// Converts between dtypes of which at least one is complex. A real result drops the imaginary part.
void ConvertComplex(const Tensor& from, const Tensor& to);

}  // namespace preheat
