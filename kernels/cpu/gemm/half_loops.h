// A GEMM with products in a half type. It narrows the rows a chunk at a time, and keeps its sums in f32. `Isa` is local
// to its source file (see loops.h), and has:
//
//   kArithmetic, kTile   as in Microkernels
//   kChunk               how much of the depth Accumulate takes at most, a multiple of 32
//   Narrow(from, count, to)                          which may write up to a multiple of 32
//   Accumulate<kRows>(halves, weights, pairs, sums)  adds a tile's products, with rows kChunk and kHalfColumns apart
//   Deliver                                          as in Microkernels
#pragma once

#include "kernels/cpu/gemm/float_loops.h"
#include "runtime/tensor.h"

namespace preheat {

inline constexpr int64_t kHalfColumns = 256;

template <typename Isa>
class HalfLoops {
 public:
  static constexpr Microkernels Set() {
    return {Isa::kTile, Multiply<Isa::kTile.rows>, nullptr, nullptr, {}, {}, nullptr, nullptr, Isa::kArithmetic};
  }

 private:
  static constexpr int64_t kWidth = Isa::kTile.columns;

  template <int kRows>
  [[gnu::noinline]] static void Multiply(const Strip& strip) {
    if constexpr (kRows > 1) {
      if (strip.rows < kRows) return Multiply<kRows - 1>(strip);
    }
    for (int64_t first = 0; first < strip.columns; first += kHalfColumns) {
      MultiplyColumns<kRows>(strip, first, strip.columns - first < kHalfColumns ? strip.columns - first : kHalfColumns);
    }
  }

  template <int kRows>
  static void MultiplyColumns(const Strip& strip, int64_t first, int64_t columns) {
    alignas(kAlignment) float sums[kRows][kHalfColumns];
    alignas(kAlignment) uint16_t halves[kRows][Isa::kChunk];
    const float* panels = strip.panels + first / kWidth * strip.panel_stride;
    for (int64_t column = 0; column < columns; column += kWidth) {
      for (auto& row : sums)
        __builtin_memcpy(row + column, panels + column / kWidth * strip.panel_stride, kWidth * sizeof(float));
    }
    for (int64_t piece = 0; piece < strip.pieces; ++piece) {
      for (int64_t k = 0; k < strip.depth; k += Isa::kChunk) {
        const int64_t count = strip.depth - k < Isa::kChunk ? strip.depth - k : Isa::kChunk;
        for (int r = 0; r < kRows; ++r) {
          const float* row = strip.pointers != nullptr ? strip.pointers[piece * Isa::kTile.rows + r]
                                                       : strip.left + r * strip.left_stride;
          Isa::Narrow(row + k, count, halves[r]);
        }
        const float* weights = panels + (1 + (piece * strip.depth + k) / 2) * kWidth;
        for (int64_t column = 0; column < columns; column += kWidth, weights += strip.panel_stride) {
          Isa::template Accumulate<kRows>(halves[0], weights, count / 2, sums[0] + column);
        }
      }
    }
    FloatOutput to = strip.to;
    to.out += first;
    if (to.addend != nullptr) to.addend += first;
    Isa::Deliver(sums[0], kHalfColumns, kRows, columns, to);
  }
};

}  // namespace preheat
