#pragma once

#include "runtime/kernel.h"

namespace preheat {

// The discrete Fourier transform of f32, f16 or bf16, computed in f32.
extern const Kernel kVectorFourier;

}  // namespace preheat
