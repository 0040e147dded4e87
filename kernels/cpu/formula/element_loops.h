// The loops of the steps that VectorKernels lacks: comparisons, where, casts and integer arithmetic in the common
// dtypes, and the rarer functions of floats. All but the logarithms, powers and angles give exactly what the portable
// kernel does.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/formula/formula.h"

namespace preheat {

// Whole groups of adjacent elements. The result may be a source that has the same element size.
struct ElementGroups {
  static constexpr int64_t kLength = 32;

  const std::byte* from[3];
  int64_t strides[3];  // The elements from one group of a source to the next: kLength, or 0 to repeat the group.
  std::byte* to;
  int64_t count;
  const FormulaStep* step = nullptr;  // Only a clamp reads it.
};

struct ElementLoops {
  using Loop = void (*)(const ElementGroups&);

  // Returns the loop for a checked step, or null. `source` is the widened dtype of its last source, and `result` that
  // of its result.
  Loop (*find)(const FormulaStep& step, DType source, DType result);

  static const ElementLoops kBaseline, kAvx2, kAvx512;
};

// Conversions from bf16 to f32 and back.
struct Bf16Loops {
  ElementLoops::Loop from_bf16;
  ElementLoops::Loop to_bf16;

  static const Bf16Loops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
