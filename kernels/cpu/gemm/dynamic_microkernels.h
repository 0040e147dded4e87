// The innermost loops of products of 8-bit rows, each with a scale of its own, and 4- or 8-bit weights. A set of them
// owns the layout of its weights, which are packed in panels of Tile::columns columns.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/gemm/microkernels.h"
#include "runtime/dtype.h"

namespace preheat::dynamic {

enum class Family : int64_t { kPortable, kAvx2, kAvx512, kXnnpack };

// What a matrix of weights holds. The weights are signed, and have no zero point.
struct WeightFormat {
  int64_t columns;
  int64_t depth;
  int64_t bits;        // 4 or 8.
  int64_t group_size;  // This many weights of a column share a scale. It divides the depth.
  DType scale_dtype;   // f32 or bf16.

  int64_t groups() const { return depth / group_size; }
};

// Names the set that weights are packed for.
struct WeightLayout {
  WeightFormat format;
  Family family;
  Tile tile;
  int64_t packing;  // As in IntegerMicrokernels.
};

#define PREHEAT_WEIGHT_LAYOUT_FIELDS \
  "columns depth bits group_size scale:t family:portable|avx2|avx512|xnnpack " PREHEAT_TILE_FIELDS " packing"

inline constexpr int64_t kMaxRows = 16;
inline constexpr int64_t kWidestPanel = 64;

// One panel's weights before they are packed, column after column. Packing may overwrite them.
struct PanelSource {
  int64_t columns;
  uint8_t* levels;  // Each weight plus half its range, in a byte.
  float* scales;    // One for each group.
  const float* bias;
};

// A row stands for (integers - zero_point) * scale.
struct RowScale {
  int32_t zero_point;
  float scale;
};

// At most Tile::rows staged rows, times any number of columns.
struct IntegerStrip {
  int64_t rows;
  int64_t columns;
  const std::byte* left;
  int64_t left_stride;
  const RowScale* scales;
  const std::byte* panels;
  int64_t panel_bytes;
  FloatOutput to;
  float* spare;  // Room for the strip's results.
};

struct IntegerMicrokernels {
  Family family;
  Tile tile;
  int64_t (*panel_bytes)(const WeightFormat& format);
  // The panel is all zeros beforehand.
  void (*pack)(const WeightFormat& format, const PanelSource& source, std::byte* panel);
  // Puts a row in the form that `multiply` reads.
  int64_t (*staged_bytes)(const WeightFormat& format);
  void (*stage)(const WeightFormat& format, const int8_t* row, std::byte* to);
  void (*multiply)(const WeightFormat& format, const IntegerStrip& strip);
  // Optional. Dequantizes a panel to the form of kernels/cpu/gemm/float_panels.h.
  void (*widen)(const WeightFormat& format, const std::byte* panel, float* to);
  // Tells apart sets of one family and tile whose panels differ, such as XNNPACK's for Arm's dot products and i8mm.
  int64_t packing = 0;
};

// The family's fastest set for the format, which must be valid. Null if this CPU has none. The portable family takes
// any.
const IntegerMicrokernels* FindSet(const WeightFormat& format, Family family);
// Null if this CPU has none that reads weights in this layout.
const IntegerMicrokernels* FindSet(const WeightLayout& layout);
// For the fastest set. Any format is allowed.
WeightLayout BestLayout(const WeightFormat& format);
// Checks the format, and that this CPU has the set.
Status CheckLayout(const WeightLayout& layout);

// The loops that quantize adjacent floats.
struct Quantizer {
  // Widens [low, high] to hold them. Tells whether all are finite.
  bool (*extend_range)(const float* from, int64_t count, float& low, float& high);
  // to = clamp(round_half_even(from * factor) + zero_point, min, max)
  void (*quantize)(const float* from, int64_t count, float factor, int zero_point, int min, int max, int8_t* to);
};

const Quantizer& BestQuantizer();

}  // namespace preheat::dynamic
