// The kernels of quantized_conv for Cortex-M. Each takes x and weights that cortex_pack has packed in the panel shape
// named here, and gives exactly the portable kernel's numbers.
#pragma once

#include "kernels/common/requantize.h"
#include "kernels/cortex_m/window_cursor.h"

namespace preheat {

struct CortexInt8ConvAttributes {
  cortex::ConvShape shape;
  int64_t input_zero_point;
  Requantization result;
};

// For these four kernels, packing folds the input's zero point into the bias.
extern const Kernel kCortexInt8ConvSimd32;  // kSimd32Panel
extern const Kernel kCortexInt8ConvScalar;  // kScalarPanel
extern const Kernel kCortexInt8ConvHelium;  // kHeliumPanel
extern const Kernel kCortexInt8NineTaps;    // kNineTapPanel. Depthwise, and packed as one group.

// These two depthwise kernels take kWidePanel, packed as one group, and subtract the zero point themselves.
extern const Kernel kCortexInt8Depthwise;
extern const Kernel kCortexInt8DepthwiseHelium;

}  // namespace preheat
