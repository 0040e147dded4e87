// Conversions between f32 and adjacent elements of f32, f16 or bf16, in vectors. They may read kOverreadBytes too far.
#pragma once

#include "kernels/common/local_tensor.h"
#include "runtime/kernel.h"

namespace preheat {

constexpr bool ComputesInF32(DType dtype) { return dtype == DType::kF32 || IsHalf(dtype); }

void ConvertToF32(DType dtype, const void* from, int64_t count, float* to);
void ConvertFromF32(const float* from, int64_t count, DType dtype, void* to);

// A call's first input: a row-major f32 copy in `scratch` if it has a half dtype, and otherwise the input itself.
LocalTensor InputAsF32(const Call& call, std::byte* scratch);
// The scratch that InputAsF32 needs.
int64_t InputAsF32Bytes(const Call& call);

}  // namespace preheat
