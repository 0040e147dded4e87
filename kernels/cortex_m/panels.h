// The layout of every Cortex-M conv's packed weights, which is the one that XNNPACK's microkernels read.
//
// A filter has K = taps * channels weights. Each group's filters form panels of `nr` filters, and a panel holds:
//   a 4-byte bias for each filter
//   `kr` weights of each filter in turn, until all K are covered
//   for int8, an f32 multiplier for each filter
// The last panel, and the last `kr` weights of each filter, are padded with zeros.
#pragma once

#include "kernels/cortex_m/index.h"

namespace preheat::cortex {

struct PanelShape {
  int64_t nr;
  int64_t kr;
};

inline constexpr PanelShape kSimd32Panel = {2, 4};
inline constexpr PanelShape kHeliumPanel = {4, 16};
inline constexpr PanelShape kScalarPanel = {2, 1};
// The layout for f32, and for our own depthwise loops. A depthwise conv's filters are packed as one group.
inline constexpr PanelShape kWidePanel = {4, 1};
inline constexpr PanelShape kNineTapPanel = {1, 9};
inline constexpr PanelShape kEightLanePanel = {8, 1};
inline constexpr PanelShape kPairedPanel = {4, 4};

// The variants of an int8 panel, which all have the same size. Plans store these numbers.
enum class PanelFormat : int64_t {
  kPlain,
  // Each multiplier is an i32 with 32 fraction bits, and so is below a half.
  kFixedPoint,
  // The same for kPairedPanel, in the order that paired_loops.h describes.
  kPaired,
};

// These limits keep a panel's size within 32 bits.
inline constexpr int64_t kMaxK = 1 << 20;
inline constexpr int64_t kMaxPanelSide = 16;

// Returns n / step rounded up, for n >= 0 and step > 0.
inline Index StepsToCover(Index n, int64_t step) {
  return (n + static_cast<Index>(step) - 1) / static_cast<Index>(step);
}

// Returns the size of one panel. `dtype` is i8 or f32.
inline Index PanelBytes(const PanelShape& shape, DType dtype, Index k) {
  const Index weights = StepsToCover(k, shape.kr) * static_cast<Index>(shape.kr);
  return static_cast<Index>(shape.nr) * (dtype == DType::kI8 ? weights + 8 : (weights + 1) * 4);
}

// Returns the length of the packed weights, which are stored as a vector of i32 so that they are aligned.
inline int64_t PackedWords(const PanelShape& shape, DType dtype, Index groups, Index filters, Index k) {
  const Index panels = groups * StepsToCover(filters / groups, shape.nr);
  return (int64_t{panels} * PanelBytes(shape, dtype, k) + 3) >> 2;
}

}  // namespace preheat::cortex
