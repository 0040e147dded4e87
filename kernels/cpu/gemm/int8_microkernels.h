// The innermost loops of int8 convs. They sum in 32 bits, scale in f32, round half to even, and may read
// kOverreadBytes past any row.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/requantize.h"
#include "kernels/cpu/features/hardware.h"
#include "runtime/arithmetic.h"
#include "runtime/span.h"

namespace preheat {

// Names a GEMM microkernel in a Plan, and gives the layout of its weights, which is XNNPACK's. A panel has `columns`
// i32 biases, then the weights, and then `columns` f32 multipliers.
struct Int8Tile {
  int64_t rows;
  int64_t columns;
  int64_t depth;           // A panel has this many weights of one column, and then as many of the next.
  int64_t rotations;       // If above 1, each column takes this many such runs in an order rotated by its position.
  int64_t unsigned_input;  // The microkernel adds 128 to its input, for which the biases make up.

  int64_t PaddedDepth(int64_t products) const { return RoundUp(products, depth * rotations); }
};

// At most Int8Tile::rows rows of the left matrix, times any number of columns in adjacent panels. Strides count bytes.
struct Int8Strip {
  int64_t rows;
  int64_t columns;
  int64_t depth;  // Not 0.
  const std::byte* left;
  int64_t left_stride;
  const std::byte* panels;
  int8_t* out;
  int64_t out_stride;
  Requantization result;
};

struct Int8Gemm {
  static constexpr int64_t kConversionStep = 32;

  Int8Tile tile;
  void (*multiply)(const Int8Strip& strip);
  // Null if `multiply` takes the rows as they are. Converts `depth` numbers of each row, and may go on to a multiple of
  // kConversionStep.
  void (*convert)(const int8_t* from, int64_t from_stride, int64_t rows, int64_t depth, std::byte* to,
                  int64_t to_stride);
  int64_t converted_bytes;  // Of each number.
};

// Null if there is none for this CPU.
const Int8Gemm* BestInt8Gemm();
const Int8Gemm* FindInt8Gemm(const Int8Tile& tile);

// Names a depthwise microkernel in a Plan. A panel has `channels` i32 biases, a row of as many weights for each tap,
// and then the f32 multipliers.
struct Int8DepthwiseTile {
  int64_t channels;
  int64_t taps;
  // The weights are i16, those of each two taps are interleaved, and the first four of each eight channels
  // come before all the others.
  int64_t paired;
};

inline constexpr int64_t kMaxInt8DepthwiseTaps = 128;

// Output pixels whose inputs lie `step` bytes further on for each.
struct Int8DepthwiseRun {
  Int8DepthwiseTile tile;
  const int8_t* const* taps;  // The first output's input pixels, one for each tap of the tile.
  int64_t step;
  int64_t outputs;
  int64_t channels;
  const std::byte* panels;
  int8_t* out;
  int64_t out_stride;
  Requantization result;
};
using Int8Depthwise = void (*)(const Int8DepthwiseRun& run);

// The best tile that has room for this many taps. All zeros if there is none.
Int8DepthwiseTile BestInt8DepthwiseTile(int64_t taps);
// Null if this CPU has none with that tile.
Int8Depthwise FindInt8Depthwise(const Int8DepthwiseTile& tile);

#if defined(__x86_64__)
inline constexpr int64_t kAvx2DepthwiseChannels = 16;
extern const Int8Gemm kAvx2Int8Gemm;
void ConvolveInt8DepthwiseAvx2(const Int8DepthwiseRun& run);
inline constexpr int64_t kVnniDepthwiseChannels = 32;
extern const Int8Gemm kVnniInt8Gemm;
void ConvolveInt8DepthwiseVnni(const Int8DepthwiseRun& run);
#elif PREHEAT_ARM
inline constexpr int64_t kNeonDepthwiseChannels = 16;
void ConvolveInt8DepthwiseNeon(const Int8DepthwiseRun& run);
#endif

// XNNPACK's for this CPU, which the best are unless ours beat them. The fastest comes first.
Span<const Int8Gemm> Int8GemmsOfXnnpack();
Int8DepthwiseTile XnnpackInt8DepthwiseTile(int64_t taps);

}  // namespace preheat
