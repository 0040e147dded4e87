// The forms of an f32 conv for Cortex-M. Each takes (x, cortex_pack(...)).
#pragma once

#include "kernels/cortex_m/window_cursor.h"
#include "kernels/portable/unary.h"

namespace preheat {

struct CortexConvAttributes {
  cortex::ConvShape shape;
  UnaryAttributes activation;  // One that cortex::Activation has.
};

extern const Kernel kCortexConv;  // kWidePanel
// These are depthwise, and packed as one group.
extern const Kernel kCortexDepthwise;  // kWidePanel
extern const Kernel kCortexNineTaps;   // kNineTapPanel

}  // namespace preheat
