#pragma once

#include "kernels/cpu/conv/pack_int8.h"

namespace preheat {

// Any quantized conv, as matrix products. Takes Int8ConvAttributes.
extern const Kernel kInt8Conv;

// One with a single channel and a single filter in each group. Takes Int8DepthwiseAttributes.
extern const Kernel kInt8Depthwise;

}  // namespace preheat
