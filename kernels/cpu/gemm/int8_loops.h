// The static int8 GEMM for x86, which reads XNNPACK's layout. A lane of sums is a column, so nothing is added across
// lanes at the end, which counts most where K is small.
#pragma once

#include "kernels/cpu/gemm/gemm_args.h"
#include "kernels/cpu/simd/unroll.h"

namespace preheat {

// Applies a Requantization to vectors of i32 sums. The results of each step are interleaved within every 128 bits.
template <typename Isa>
class VectorRequantizer {
 public:
  using Ints = typename Isa::Ints;

  explicit VectorRequantizer(const Requantization& to)
      : max_(Isa::Splat(static_cast<float>(to.max - to.zero_point))),
        zero_point_(Ints{} + static_cast<int32_t>(static_cast<uint16_t>(to.zero_point) * 0x00010001U)),
        min_(Ints{} + static_cast<int32_t>(static_cast<uint8_t>(to.min) * 0x01010101U)) {}

  // Scales two vectors of sums by two vectors of multipliers, and gives i16 that are at most the maximum.
  Ints Scale(Ints first, Ints second, const std::byte* multipliers) const {
    const auto scale = [&](Ints sums, int vector) {
      const auto by = Isa::Load(reinterpret_cast<const float*>(multipliers) + vector * Isa::kLanes);
      return Isa::RoundToInts(Isa::Min(__builtin_convertvector(sums, typename Isa::Vector) * by, max_));
    };
    return Isa::PackToInt16(scale(first, 0), scale(second, 1), zero_point_);
  }
  // Turns two results of Scale into i8.
  Ints ToInt8(Ints first, Ints second) const { return Isa::PackToInt8(first, second, min_); }

 private:
  typename Isa::Vector max_;
  Ints zero_point_;
  Ints min_;
};

// A panel is two vectors wide. `Tile` has the inner loop:
//
//   kMr                      as in the table
//   kLhsBytes, Convert       the size of a packed number of the left operand, and how to pack 32 bytes of them
//   kMinVectors              1 if Accumulate can leave out the second half of a panel, and otherwise 2
//   Accumulate<rows, vectors>(lhs, stride, weights, end of the weights, sums), where the biases lie before the weights
template <typename Isa, typename Tile>
class Int8GemmLoops {
 public:
  static constexpr GemmFunctions Functions() { return {Multiply<Tile::kMr>, PackLhs}; }

 private:
  using Ints = typename Isa::Ints;
  static constexpr int64_t kNr = 2 * Isa::kLanes;

  static void PackLhs(const PackLhsArgs& args) {
    const int64_t k = args.format.k;
    const std::byte* from = args.from;
    std::byte* to = args.to;
    for (int64_t rows = args.m, from_stride = args.from_stride, to_stride = args.to_stride; rows > 0;
         --rows, from += from_stride, to += to_stride) {
      for (int64_t i = 0; i < k; i += 32 / Tile::kLhsBytes) Tile::Convert(from + i, to + i * Tile::kLhsBytes);
    }
  }

  template <int kRows>
  [[gnu::noinline]] static void Multiply(const GemmArgs& args) {
    if constexpr (kRows > 1) {
      if (args.m < kRows) return Multiply<kRows - 1>(args);
    }
    const VectorRequantizer<Isa> requantizer(args.int8_out.requantization);
    const std::byte* panel = args.panels;
    int64_t column = 0;
    for (; args.n - column > (2 - Tile::kMinVectors) * Isa::kLanes; column += kNr, panel += args.panel_bytes) {
      MultiplyPanel<kRows, 2>(args, requantizer, panel, column);
    }
    if constexpr (Tile::kMinVectors == 1) {
      if (column < args.n) MultiplyPanel<kRows, 1>(args, requantizer, panel, column);
    }
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void MultiplyPanel(const GemmArgs& args, const VectorRequantizer<Isa>& requantizer,
                                                   const std::byte* panel, int64_t column) {
    const std::byte* const multipliers = panel + args.panel_bytes - 2 * sizeof(Ints);
    Ints sums[Tile::kMr][2];
    Tile::template Accumulate<kRows, kVectors>(args.lhs, args.lhs_stride, panel + 2 * sizeof(Ints), multipliers, sums);
    const int64_t stride = args.int8_out.stride;
    const int64_t columns = args.n - column;
    int8_t* out = args.int8_out.data + column;
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; r += 2, out += 2 * stride) {
      const bool has_next = r + 1 < kRows;
      const Ints upper = requantizer.Scale(sums[r][0], sums[r][kVectors - 1], multipliers);
      const Ints lower = has_next ? requantizer.Scale(sums[r + 1][0], sums[r + 1][kVectors - 1], multipliers) : upper;
      const Ints both = Isa::TransposeWords(requantizer.ToInt8(upper, lower));
      Isa::template StoreHalf<0>(out, both, columns);
      if (has_next) Isa::template StoreHalf<1>(out + stride, both, columns);
    }
  }
};

}  // namespace preheat
