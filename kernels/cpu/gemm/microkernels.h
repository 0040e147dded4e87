// The innermost loops of matmul, conv and attention, in one set for each register tile that this CPU can run. They
// compute in f32, keep NaN, and may read kOverreadBytes past any row.
#pragma once

#include <cstdint>
#include <limits>

#include "runtime/dtype.h"
#include "runtime/span.h"
#include "runtime/status.h"

namespace preheat {

// The part of a product that a microkernel holds in registers. It names a set of microkernels in a Plan.
struct Tile {
  int64_t rows;
  int64_t columns;  // Also the width of the panels that weights are packed in. See panels.h.
};

#define PREHEAT_TILE_FIELDS "tile:[2]"

inline constexpr int64_t kMaxTileRows = 8;
inline constexpr int64_t kMaxTileColumns = 32;
// The floats in the widest vector. Buffers that are written in whole vectors have rows padded to this.
inline constexpr int64_t kMaxLanes = 16;

// Where a block of sums goes: out = clamp(sum + addend). Strides count floats from row to row.
struct FloatOutput {
  float* out = nullptr;
  int64_t out_stride = 0;
  const float* addend = nullptr;  // Optional, and may be `out`.
  int64_t addend_stride = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

// At most Tile::rows rows of the left matrix, times any number of columns of the right one.
struct Strip {
  int64_t rows = 0;
  int64_t columns = 0;
  // A row is `pieces` runs of `depth` floats. With one piece, the rows may be given as `left` and `left_stride`.
  // Otherwise piece p of row r is at pointers[p * Tile::rows + r], and the pointers of unused rows must be readable.
  int64_t depth = 0;
  int64_t pieces = 1;
  const float* left = nullptr;
  int64_t left_stride = 0;
  const float* const* pointers = nullptr;
  const float* padding = nullptr;  // Zeros. A piece whose pointers are all this may be skipped.
  const float* panels = nullptr;
  int64_t panel_stride = 0;
  FloatOutput to;
  bool is_only_row = false;  // Of the whole product. Its terms may then be added in another order.
  // A hint: memory to bring into the cache meanwhile, moving on by `prefetch_step` bytes for each row of a panel.
  uintptr_t prefetch = 0;
  int64_t prefetch_step = 0;
};

// Adjacent output pixels of a depthwise conv, whose weights are in panels of kMaxLanes channels.
struct DepthwiseRun {
  // A row of the image that lies under the window, and the first of the weights for it.
  struct Line {
    const float* pixels;
    int64_t first_tap;
  };
  const Line* lines;
  int64_t line_count;
  int64_t line_length;
  int64_t pixel_stride;
  int64_t taps;  // These three are along a line.
  int64_t stride;
  int64_t dilation;  // May be negative.
  int64_t start;     // The position in a line of the first output's first tap. Negative in the padding.
  int64_t outputs;
  int64_t channels;
  const float* panels;
  int64_t panel_stride;
  FloatOutput to;
};

// A depthwise microkernel computes this many outputs at once.
inline constexpr int64_t kDepthwiseOutputs = 7;

// Winograd's transforms, for tiles of `size` x `size` outputs and so (size + 2) x (size + 2) points.
struct WinogradTransforms {
  // From pixels in row-major order to to[point * point_stride + channel].
  void (*input)(const float* const* pixels, int64_t channels, float* to, int64_t point_stride);
  // From from[point * point_stride + channel] to to[pixel * kMaxTileColumns + channel], for a multiple of kMaxLanes
  // channels. Tells whether all results are finite.
  bool (*output)(const float* from, int64_t point_stride, const float* bias, int64_t channels, float* to);
};

struct Microkernels {
  Tile tile;
  void (*multiply)(const Strip& strip);
  // Sends sums that are already in memory to their destination.
  void (*deliver)(const float* sums, int64_t stride, int64_t rows, int64_t columns, const FloatOutput& to);
  void (*depthwise)(const DepthwiseRun& run);
  WinogradTransforms winograd_2;
  WinogradTransforms winograd_4;
  // For matrices that are used too few times to be worth packing: out = matrix vector, and sums += vector matrix,
  // where `sums` is padded to kMaxLanes.
  void (*dot_rows)(const float* vector, const float* matrix, int64_t stride, int64_t rows, int64_t columns, float* out);
  void (*add_rows)(const float* vector, const float* matrix, int64_t stride, int64_t rows, int64_t columns,
                   float* sums);
  // Of the weights and the products. A set for a half type has only `multiply`, and takes an even depth. Its panels
  // have the biases as f32, and then two weights in the place of each float. See half_loops.h.
  DType arithmetic = DType::kF32;

  int64_t PanelRows(int64_t depth) const { return arithmetic == DType::kF32 ? depth : depth / 2; }
};

// The fastest set. Finding it is cheap.
const Microkernels& BestMicrokernels();
// The fastest that has another tile, or null.
const Microkernels* SecondBestMicrokernels();
// Null if this CPU has no arithmetic in a half type.
const Microkernels* HalfMicrokernels();
// Null if this CPU has none with that tile.
const Microkernels* FindMicrokernels(const Tile& tile, DType arithmetic = DType::kF32);
Status CheckTile(const Tile& tile, DType arithmetic = DType::kF32);

}  // namespace preheat
