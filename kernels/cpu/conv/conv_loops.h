// The inner loops of the convs that are not GEMMs, for arithmetic in f32 or f16. No Plan depends on which set of them
// runs. They keep NaN, and may read kOverreadBytes past any run. Strides count elements.
#pragma once

#include "kernels/cpu/gemm/gemm_args.h"
#include "kernels/portable/unary.h"

namespace preheat {

// A depthwise conv's weights are in panels of this many channels.
inline constexpr int64_t kDepthwisePanelWidth = 16;
// The depthwise loop computes this many outputs at once.
inline constexpr int64_t kDepthwiseOutputs = 7;

// Adjacent output pixels of a depthwise conv.
template <typename T>
struct DepthwiseArgs {
  // A row of the image that lies under the window, and the number of the first tap that reads it.
  struct Line {
    const T* pixels;
    int64_t first_tap;
  };
  const Line* lines;
  int64_t line_count;
  int64_t line_length;
  int64_t pixel_stride;
  int64_t taps;  // The taps, the stride and the dilation are those along a line.
  int64_t stride;
  int64_t dilation;  // It may be negative.
  int64_t start;     // The position in a line of the first output's first tap, which is negative in the padding.
  int64_t outputs;
  int64_t channels;
  const T* panels;
  int64_t panel_stride;
  Output<T> to;
  int64_t shift = 0;  // Each line begins so many elements after its `pixels`.
};

// A line or a square of input pixels for each piece of a window, to be transformed into
// to[point * point_stride + piece * channels + channel]. Each piece is written in whole vectors.
template <typename T>
struct WinogradInput {
  uintptr_t origin;
  // The bytes from there to the pixels of each piece, in row-major order. They are followed by two probes for a line
  // and four for a square, which are padding or some of those pixels. Each output depends on one of the probes.
  const uintptr_t* offsets;
  int64_t pieces;
  int64_t channels;  // In f16, each pixel is padded with zeros to a multiple of 8.
  T* to;
  int64_t point_stride;
};

// The products from[point * point_stride + tile * tile_stride + filter] of tiles that lie side by side, to be
// transformed into their outputs.
template <typename T>
struct WinogradOutput {
  const T* from;
  int64_t point_stride;
  int64_t tile_stride;
  const T* biases;
  int64_t filters;
  int64_t height;  // These count outputs. At the edges of the image, they end within a tile.
  int64_t width;
  Output<T> to;  // Its rows are the pixels of the first line.
  int64_t line_stride;
  int64_t addend_line_stride;
};

template <typename T>
struct WinogradTransforms {
  // Returns false if the tile's outputs could come out less accurate than by plain sums.
  bool (*input)(const WinogradInput<T>& tile);
  // For tiles of 2, 3 and 4 outputs along each axis.
  void (*output[3])(const WinogradOutput<T>& tile);
};

// For lines and for squares, and then for 4 and for 6 points along each axis.
template <typename T>
struct WinogradSet {
  WinogradTransforms<T> transforms[2][2];
};

struct F32WinogradSet : WinogradSet<float> {
  static const F32WinogradSet kBaseline, kAvx2, kAvx512;
};

template <typename T>
struct ConvLoops {
  void (*store_sums)(const T* sums, int64_t stride, int64_t rows, int64_t columns, const Output<T>& to);
  void (*depthwise)(const DepthwiseArgs<T>& args);
};

struct F32ConvLoops : ConvLoops<float> {
  static const F32ConvLoops kBaseline, kAvx2, kAvx512;
};

struct F16Loops : ConvLoops<Float16>, WinogradSet<Float16> {
  // Applies an activation in place. Gives false, and does nothing, for one that needs the accuracy of f32.
  bool (*activate)(const UnaryAttributes& activation, Float16* values, int64_t count);
};

// The loops in f16, or null on a CPU that has no kF16 microkernel.
const F16Loops* HostF16Loops();

// The fastest sets that this CPU can run. For f16, HostF16Loops must have them.
template <typename T>
const ConvLoops<T>& HostConvLoops();
template <>
const ConvLoops<float>& HostConvLoops();
template <>
const ConvLoops<Float16>& HostConvLoops();
template <typename T>
const WinogradSet<T>& HostWinogradSet();
template <>
const WinogradSet<float>& HostWinogradSet();
template <>
const WinogradSet<Float16>& HostWinogradSet();

}  // namespace preheat
