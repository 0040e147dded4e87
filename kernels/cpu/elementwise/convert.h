// LoadRun and StoreRun for adjacent elements of f32, f16 or bf16, in vectors. Loading may read kOverreadBytes too far.
#pragma once

#include "runtime/dtype.h"

namespace preheat {

void ConvertToF32(DType dtype, const void* from, int64_t count, float* to);
void ConvertFromF32(const float* from, int64_t count, DType dtype, void* to);

}  // namespace preheat
