#pragma once

#include "kernels/cpu/conv/pack_int8.h"

namespace preheat {

// int8_depthwise(x, packed filters) is a quantized_conv with one channel and one filter in each group. It takes
// Int8DepthwiseAttributes, and filters from pack_int8_depthwise.
extern const Kernel kInt8Depthwise;

}  // namespace preheat
