// The forms of quantized_conv for Cortex-M. Each takes (x, cortex_pack(...)), and gives the portable kernel's very
// numbers.
#pragma once

#include "kernels/common/requantize.h"
#include "kernels/cortex_m/window_cursor.h"

namespace preheat {

struct CortexInt8ConvAttributes {
  cortex::ConvShape shape;
  int64_t input_zero_point;
  Requantization result;
};

// The input's zero point is packed into the bias.
extern const Kernel kCortexInt8ConvSimd32;  // kSimd32Panel
extern const Kernel kCortexInt8ConvScalar;  // kScalarPanel
extern const Kernel kCortexInt8ConvHelium;  // kHeliumPanel
extern const Kernel kCortexInt8NineTaps;    // kNineTapPanel. Depthwise, and packed as one group.

// kWidePanel, packed as one group and without the zero point.
extern const Kernel kCortexInt8Depthwise;
extern const Kernel kCortexInt8DepthwiseHelium;

}  // namespace preheat
