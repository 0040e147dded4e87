// The f32 conv kernels for Cortex-M. Each takes x and weights that cortex_pack has packed in the panel shape named
// here.
#pragma once

#include "kernels/cortex_m/window_cursor.h"
#include "kernels/portable/unary.h"

namespace preheat {

struct CortexConvAttributes {
  cortex::ConvShape shape;
  UnaryAttributes activation;  // Activation::Has must be true of it.
};

extern const Kernel kCortexConv;  // kWidePanel
// The two depthwise kernels take weights that are packed as one group.
extern const Kernel kCortexDepthwise;  // kWidePanel
extern const Kernel kCortexNineTaps;   // kNineTapPanel

}  // namespace preheat
