// Reads one column of a panel of integer weights back. It knows every layout that a release has written.
#pragma once

#include <cstddef>

#include "kernels/cpu/gemm/weight_layout.h"

namespace preheat {

// Reads `count` weights where the columns take turns with `kr` bytes each. `flip` is 0x80 if they have 128 added.
void UnpackBytes(const std::byte* weights, int64_t nr, int64_t kr, int64_t column, int64_t count, uint8_t flip,
                 int8_t* to);

// Reads the K weights of a column and the scales of its groups, for a layout of a dynamic type. Returns its bias.
float UnpackDynamicColumn(const WeightLayout& layout, const WeightFormat& format, const std::byte* panel,
                          int64_t column, int8_t* weights, float* scales);

}  // namespace preheat
