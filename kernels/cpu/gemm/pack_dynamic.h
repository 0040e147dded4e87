#pragma once

#include "kernels/cpu/gemm/layout_attributes.h"
#include "runtime/kernel.h"

namespace preheat {

// pack_dynamic(weights, scales, bias[N]?) = u8[bytes], the panels of that layout. The weights are i8[N, K], or u8 with
// two to a byte as for dequantize. The scales broadcast to [N, groups].
struct PackDynamicAttributes {
  QuantizedWeightAttributes weights;
  int64_t high_first;
};
extern const Kernel kPackDynamic;

}  // namespace preheat
