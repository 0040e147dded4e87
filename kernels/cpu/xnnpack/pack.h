// XNNPACK's packing functions. Any host can call them for any layout, and all hosts write the same bytes.
#pragma once

#include "kernels/cpu/gemm/grouped_panels.h"

namespace preheat::xnnpack {

inline constexpr uint8_t kNibbleZeroPoint = 8;

// Packs whole kF32 panels, from weights[N, K] with these strides and an optional dense bias. XNNPACK has microkernels
// only for some widths, and for weights that are dense along K or adjacent along N. Otherwise this returns false.
bool PackF32Panels(int64_t nr, int64_t n, int64_t k, const float* weights, int64_t n_stride, int64_t k_stride,
                   const float* bias, float* panels);

// Packs the biases and weights of one kInt8 panel, from dense weights[n, k]. The panel must be all zeros beforehand.
void PackInt8Panel(const WeightLayout& layout, int64_t n, int64_t k, const void* weights, const int32_t* biases,
                   int64_t input_zero_point, std::byte* panel);

// Packs one panel of one of XNNPACK's dynamic types. The panel must be all zeros beforehand.
void PackDynamicPanel(const WeightLayout& layout, const WeightFormat& format, const PanelSource& source,
                      std::byte* panel);

}  // namespace preheat::xnnpack
