// The GEMM microkernels of XNNPACK that this CPU can run: on Arm from the tables in arm/gemms.cc, and elsewhere the one
// that XNNPACK's config picks.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/cpu/features/core_kind.h"
#include "kernels/cpu/features/hardware.h"
#include "runtime/span.h"

namespace preheat {

// The microkernels for one layout of weights. Their users know the functions' types.
struct XnnpackGemm {
  using Function = void (*)();
  using ByCore = std::array<Function, PREHEAT_ARM ? kCoreKindCount : 1>;

  int64_t rows = 0;
  int64_t columns = 0;
  int log2_depth = 0;  // XNNPACK's kr and sr. See Int8Tile.
  int log2_rotations = 0;
  Function init = nullptr;  // Fills the microkernels' parameters.
  Function pack = nullptr;  // Only for dynamic products.
  Function one_row = nullptr;
  ByCore all_rows{};
  ByCore indirect{};         // Only for floats.
  bool is_unsigned = false;  // Its input, or for 4-bit weights those.
};

template <typename Function>
XnnpackGemm::Function Untyped(Function function) {
  return reinterpret_cast<XnnpackGemm::Function>(function);
}

inline XnnpackGemm::Function ForThisCore(const XnnpackGemm::ByCore& functions) {
  return functions[PREHEAT_ARM ? static_cast<size_t>(CurrentCoreKind()) : 0];
}

// Null if it would turn NaN into a bound of its clamp.
const XnnpackGemm* XnnpackFloatGemm();

// The lists have the fastest first, and are at most this long.
inline constexpr size_t kMaxXnnpackGemms = 3;

Span<const XnnpackGemm> XnnpackInt8Gemms();

enum class DynamicWeights { kBytes, kNibbles, kGroupedNibbles };
Span<const XnnpackGemm> XnnpackDynamicGemms(DynamicWeights weights);

}  // namespace preheat
