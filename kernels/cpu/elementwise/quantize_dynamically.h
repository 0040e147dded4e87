#pragma once

#include "kernels/portable/quantize.h"

namespace preheat {

// quantize_dynamically(f32 x) is choose_quantization, whose attributes it has, and quantize in one. It gives i8 levels,
// and f32[blocks, 2] with the scale and zero point of each block of x in row-major order. A range that suits u8 is
// moved down by 128. A block that is not finite gets a NaN scale.
extern const Kernel kQuantizeDynamically;

}  // namespace preheat
