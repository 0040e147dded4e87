// The types of microkernels and loops that a build has. For PREHEAT_PLANS, cmake/selection.cmake leaves out those that
// the Plans do not need. It tells only the source files that name IsSelected or kHasAny, so no header may use those.
#pragma once

#include <initializer_list>
#include <string_view>

#include "kernels/cpu/gemm/weight_layout.h"

namespace preheat {

// Repacking a Plan's weights for another CPU keeps their type, or else turns half into f32.
enum class MicrokernelType : uint8_t {
  kF32,
  kHalf,
  kInt8,
  kDynamic,
  kActivation,  // The vector loops for the activations of convs and GEMMs, other than a clamp.
  kFormula,     // The formulas that kernels apply to their own results.
  kPack,        // Weights are packed during a call.
  kWinograd,
  kWideDepthwise,  // The unrolled loops for depthwise windows of more than 3 floats along an axis.
};

inline constexpr const char* kMicrokernelTypeNames[] = {"f32",     "half", "int8",     "dynamic",       "activation",
                                                        "formula", "pack", "winograd", "wide_depthwise"};

constexpr MicrokernelType MicrokernelTypeOf(GemmType type) {
  if (type == GemmType::kF32) return MicrokernelType::kF32;
  if (type == GemmType::kF16 || type == GemmType::kBf16) return MicrokernelType::kHalf;
  return type == GemmType::kInt8 ? MicrokernelType::kInt8 : MicrokernelType::kDynamic;
}

namespace {

constexpr bool IsSelected([[maybe_unused]] MicrokernelType type) {
#if defined(PREHEAT_SELECTED_TYPES)
  for (const std::string_view selected : {PREHEAT_SELECTED_TYPES}) {
    if (selected == kMicrokernelTypeNames[static_cast<size_t>(type)]) return true;
  }
  return false;
#else
  return true;
#endif
}

// Whether any of the types is selected. As a constant, it removes the code that it guards at every level of
// optimization.
template <MicrokernelType... kTypes>
constexpr bool kHasAny = (IsSelected(kTypes) || ...);

}  // namespace
}  // namespace preheat
