// The layouts GemmType::kGrouped and kArmGrouped, which are Preheat's own. A panel is
//
//   f32 sums[nr]     of each column's scaled weights, which a row's zero point multiplies
//   f32 biases[nr]
//   for each group:  scales[nr], and then its weights, padded with zeros to a multiple of kGroupChunk
//
// They hold every format, including those that XNNPACK's layouts cannot: groups of 8-bit weights, groups of any size,
// and f32 scales.
//
// kGrouped stores weights unsigned, as their value plus half their range, since x86 multiplies unsigned bytes by signed
// ones. 8-bit weights come `kr` at a time, which is 2 or 4. 4-bit weights come eight at a time, in 4 bytes: four in the
// low nibbles, and the next four in the high ones.
//
// kArmGrouped stores signed bytes, `kr` at a time, which is 4 or 8. With 4-bit weights, column c of the panel's first
// half shares its bytes with column c + nr / 2. The former has the low nibbles, which hold its weights plus 8, and the
// latter has the high ones, which are signed.
#pragma once

#include <cstddef>

#include "kernels/cpu/gemm/weight_layout.h"

namespace preheat {

// The sums of this many products with 4-bit weights fit in two 16-bit lanes.
inline constexpr int64_t kGroupChunk = 32;

// The quantized weights of one panel before they are packed, column after column. Packing may overwrite them.
struct PanelSource {
  int64_t columns;
  uint8_t* levels;  // Each weight plus half its range, in a byte.
  float* scales;    // One for each group.
  const float* bias;
};

// The size of one group of one column, with its scale.
int64_t GroupBytes(const WeightFormat& format);

// The size of one packed number of the left operand. Only dot products of whole bytes, as VNNI and Arm have them, keep
// those in a byte if the weights have 8 bits.
int64_t GroupedNumberBytes(const WeightLayout& layout, const WeightFormat& format);
// The size of a packed row of the left operand, as grouped_loops.h describes it.
int64_t GroupedLhsBytes(const WeightLayout& layout, const WeightFormat& format);
// The same for arm_grouped_loops.h.
int64_t ArmGroupedLhsBytes(const WeightLayout& layout, const WeightFormat& format);

// The panel must be all zeros beforehand.
void PackGroupedPanel(const WeightLayout& layout, const WeightFormat& format, const PanelSource& source,
                      std::byte* panel);

}  // namespace preheat
