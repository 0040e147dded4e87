// The inner loops of int8_winograd_conv.h, for one instruction set. Strides count elements.
#pragma once

#include "kernels/cpu/gemm/gemm_args.h"

namespace preheat {

struct Int8WinogradFunctions {
  static constexpr int64_t kTaps = 3;  // These three count along one axis.
  static constexpr int64_t kOutputs = 4;
  static constexpr int64_t kSide = kTaps + kOutputs - 1;
  static constexpr int64_t kPoints = kSide * kSide;
  static constexpr int64_t kChannelUnit = 4;  // Any count of channels is a positive multiple of this.
  static constexpr int64_t kMaxColumns = 16;
  // The transforms leave 26 bits for a sum, which hold the products of this many channels whatever they are.
  static constexpr int64_t kMaxChannels = ((1 << 25) - 1) / (kTaps * kTaps * 128 * 128);

  // Some tiles and `columns` filters, both transformed, and their sums[line * line_stride + pixel * columns + filter].
  struct Product {
    int64_t tiles;
    int64_t channels;
    const int16_t* inputs;
    int64_t input_stride;  // This and the next lead from point to point. A tile follows the one before without a gap.
    int64_t weight_stride;
    const int16_t* weights;
    int32_t* sums;
    int64_t line_stride;
    bool adds;  // Otherwise the sums are overwritten.
  };

  // The sums[pixel * columns + filter] of one line, and the parts of a panel that belong to their filters.
  struct Line {
    const int32_t* sums;
    int64_t pixels;
    int64_t filters;
    const std::byte* words;  // The biases of kInt8, or the column sums of kDynamicInt8.
    const float* scales;     // A dynamic panel's biases lie `nr` further on.
    int64_t nr;
  };

  int64_t columns;  // The loops take so many filters at a time, from panels whose nr is a multiple of that.
  int64_t kr;       // That of the panels.

  // Transforms the pixels at origin + offsets[point] into to[point * stride + channel], in whole vectors.
  void (*transform_input)(uintptr_t origin, const uintptr_t* offsets, int64_t channels, int16_t* to, int64_t stride);
  // Transforms the weights that begin at taps[tap] in a panel, or zeros where that is null. Each point gets them in the
  // order of a panel of `columns` filters.
  void (*transform_weights)(const std::byte* const* taps, int64_t nr, int64_t channels, int16_t* to, int64_t stride);
  // Multiplies at each point, and transforms back.
  void (*multiply)(const Product& product);
  void (*requantize)(const Line& line, const Int8Output& to);
  void (*dequantize)(const Line& line, const RowScale& scale, const FloatOutput& to);
};

// Each exists only in builds for its architecture.
extern const Int8WinogradFunctions kAvx2Int8Winograd;
extern const Int8WinogradFunctions kNeonInt8Winograd;

}  // namespace preheat
