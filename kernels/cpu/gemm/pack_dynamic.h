#pragma once

#include "kernels/cpu/gemm/dynamic_microkernels.h"
#include "runtime/kernel.h"

namespace preheat {

// pack_dynamic(weights, scales, bias[columns]?) = u8[bytes], the panels of that layout. The weights are i8[columns,
// depth], or u8 with two to a byte as for dequantize. The scales broadcast to [columns, groups].
struct PackDynamicAttributes {
  dynamic::WeightLayout layout;
  int64_t high_first;
};
extern const Kernel kPackDynamic;

// For the shape rules of its consumers: checks the layout, and that `packed` has its size.
Status CheckPackedWeights(const Tensor& packed, const dynamic::WeightLayout& layout);
// And for their runs.
Status CheckPanelAlignment(const Tensor& packed);

}  // namespace preheat
