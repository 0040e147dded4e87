// The kernels of quantized_conv for Cortex-M. Each takes x and weights that cortex_pack has packed in the panel shape
// named here, and gives exactly the portable kernel's numbers, unless its multipliers are in fixed point: then a near
// tie may round the other way.
#pragma once

#include "kernels/common/requantize.h"
#include "kernels/cortex_m/window_cursor.h"

namespace preheat {

struct CortexInt8ConvAttributes {
  cortex::ConvShape shape;
  int64_t input_zero_point;
  Requantization result;
  // For the paired kernel: the magnitudes of some filter's weights may add up to kMaxPairedMagnitude or more.
  int64_t long_sums = 0;
  // For the paired and the Helium GEMM: the patches that im2col gathers at a time, if that is more than two.
  int64_t tile_rows = 0;
};

inline constexpr int64_t kMaxCortexTileRows = 16;

// For these kernels, packing folds the input's zero point into the bias.
extern const Kernel kCortexInt8ConvPaired;  // kPairedPanel, in PanelFormat::kPaired
extern const Kernel kCortexInt8ConvSimd32;  // kSimd32Panel
extern const Kernel kCortexInt8ConvScalar;  // kScalarPanel
extern const Kernel kCortexInt8ConvHelium;  // kHeliumPanel
extern const Kernel kCortexInt8NineTaps;    // kNineTapPanel. Depthwise, and packed as one group.

// These depthwise kernels take weights that are packed as one group, and subtract the zero point themselves.
extern const Kernel kCortexInt8Depthwise;         // kWidePanel
extern const Kernel kCortexInt8DepthwiseSimd32;   // kWidePanel, in PanelFormat::kFixedPoint
extern const Kernel kCortexInt8DepthwiseHelium;   // kWidePanel
extern const Kernel kCortexInt8DepthwiseHelium8;  // kEightLanePanel

}  // namespace preheat
