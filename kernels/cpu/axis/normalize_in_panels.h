// Norms whose rows run across memory: instance norm and group norm of a channels-last image, and layer
// norm over the channels of a channels-first one.
#pragma once

#include <cmath>

#include "kernels/common/strided_walk.h"
#include "kernels/cpu/formula/formula_epilogue.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "runtime/kernel.h"

namespace preheat {

// The tensors of WalkNormalizedAxes.
namespace normalize_operand {
enum Operand : uint8_t { kResult, kInput, kScale, kBias, kOperandCount };
}  // namespace normalize_operand

// The variance must include the epsilon.
inline Standardization StandardizationOf(double mean, double variance) {
  const auto center = static_cast<float>(mean);
  return {center, static_cast<float>(mean - center), static_cast<float>(1 / std::sqrt(variance))};
}

// Measures the one row that begins at `starts`, however large or uneven its values are.
using MeasureRow = Standardization (*)(const void* context, const int64_t* starts);

// Runs a call of normalize, given the walks over its rows and within one. It does nothing, and gives false, if the
// layout does not suit panels. The formula may be null.
bool NormalizeInPanels(const Call& call, const StridedWalk& rows, const StridedWalk& row, MeasureRow measure,
                       const void* context, const FormulaEpilogue* formula);

}  // namespace preheat
