#pragma once

#include "kernels/cortex_m/panels.h"

namespace preheat {

struct CortexPackAttributes {
  cortex::PanelShape panel;
  int64_t groups;
  int64_t input_zero_point;  // Its products with the weights are taken off the bias.
  cortex::PanelFormat format = cortex::PanelFormat::kPlain;
};

// cortex_pack(i8 weight[O, ...], i32 bias[O], f32 multipliers[O]) or cortex_pack(f32 weight[O, ...], f32 bias[O]?)
extern const Kernel kCortexPack;

}  // namespace preheat
