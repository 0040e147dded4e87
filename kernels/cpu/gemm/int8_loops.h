// The int8 GEMMs for x86, which read XNNPACK's layouts. A lane of sums is a column, so nothing is added across
// lanes at the end, which counts most where K is small.
#pragma once

#include "kernels/cpu/gemm/partition.h"
#include "kernels/cpu/gemm/store_sums.h"
#include "kernels/cpu/simd/vector_of.h"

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

// Turns a vector of sums of a dynamically quantized row into floats. A panel begins with the negated sums of its
// columns, which the row's zero point multiplies. That may wrap around.
template <typename Isa>
[[gnu::always_inline]] inline typename Isa::Vector DequantizeSums(typename Isa::Ints sums, const RowScale& of_row,
                                                                  const std::byte* column_sums, const float* scales,
                                                                  const float* biases) {
  using Words = VectorOf<uint32_t, Isa>;
  const Words offsets = reinterpret_cast<Words>(Isa::LoadInts(column_sums)) * static_cast<uint32_t>(of_row.zero_point);
  const auto centered = reinterpret_cast<typename Isa::Ints>(reinterpret_cast<Words>(sums) + offsets);
  const auto scaled = __builtin_convertvector(centered, typename Isa::Vector) * Isa::Load(scales);
  return Isa::MultiplyAdd(scaled, Isa::Splat(of_row.scale), Isa::Load(biases));
}

// The operands of one tile.
struct Int8TileOperands {
  const std::byte* const* segments;  // Where each run of terms begins in the first row of the whole product.
  int64_t offset;                    // From that row to the tile's first.
  int64_t stride;                    // From row to row.
  const std::byte* starts;           // Two vectors, from which the sums of each row start.
  const std::byte* weights;
  int64_t segment_bytes;  // The size of the weights of one run.
  const std::byte* end;   // The end of the weights.
};

// A panel is two vectors wide, and of GemmType::kInt8 or kDynamicInt8. `Tile` has the inner loop:
//
//   kMr                      as in the table
//   kLhsBytes, Convert       the size of a packed number of the left operand, and how to pack 32 bytes of them
//   kLhsOffset               what Convert adds to each number
//   kMinVectors              1 if Accumulate can leave out the second half of a panel, and otherwise 2
//   Accumulate<rows, vectors>(operands, sums)
template <typename Isa, typename Tile, GemmType kType>
class Int8GemmLoops {
 public:
  static constexpr GemmFunctions Functions() { return {Multiply, PackLhs}; }

 private:
  using Ints = typename Isa::Ints;
  using Vector = typename Isa::Vector;
  static constexpr bool kIsDynamic = kType == GemmType::kDynamicInt8;
  static constexpr int64_t kMr = Tile::kMr;
  static constexpr int64_t kNr = 2 * Isa::kLanes;
  static constexpr int64_t kWordsBytes = 2 * sizeof(Ints);  // The size of a panel's biases, and of its scales.
  alignas(kWordsBytes) static constexpr std::byte kZeros[kWordsBytes] = {};

  static void PackLhs(const PackLhsArgs& args) {
    const int64_t k = args.format.k;
    const std::byte* from = args.from;
    std::byte* to = args.to;
    for (int64_t rows = args.m, from_stride = args.from_stride, to_stride = args.to_stride; rows > 0;
         --rows, from += from_stride, to += to_stride) {
      for (int64_t i = 0; i < k; i += 32 / Tile::kLhsBytes) Tile::Convert(from + i, to + i * Tile::kLhsBytes);
    }
  }

  static void Multiply(const GemmArgs& args) {
    for (int64_t row = 0; row < args.m;) {
      const int64_t left = args.m - row;
      const int64_t rows = TileRows(left, kMr);
      const int64_t end = row + (left > 3 * kMr ? (left - 2 * kMr - 1) / kMr * kMr : rows);
      MultiplyTiles<kMr>(args, rows, row, end);
      row = end;
    }
  }

  // Computes rows [row, end), in tiles of `rows`.
  template <int kRows>
  [[gnu::noinline]] static void MultiplyTiles(const GemmArgs& args, int64_t rows, int64_t row, int64_t end) {
    if constexpr (kRows > 1) {
      if (rows < kRows) return MultiplyTiles<kRows - 1>(args, rows, row, end);
    }
    const VectorRequantizer<Isa> requantizer(args.int8_out.requantization);
    const int64_t weight_bytes = args.panel_bytes - (kIsDynamic ? 3 : 2) * kWordsBytes;
    const std::byte* const* segments = args.pointers != nullptr ? args.pointers : &args.lhs;
    const int64_t segment_bytes = args.pointers != nullptr ? args.k * kNr : weight_bytes;
    for (; row < end; row += kRows) {
      const std::byte* panel = args.panels;
      const auto multiply = [&](auto vectors, int64_t column) __attribute__((always_inline)) {
        constexpr int kVectors = decltype(vectors)::value;
        const Int8TileOperands operands{segments,
                                        row * args.lhs_stride,
                                        args.lhs_stride,
                                        kIsDynamic ? kZeros : panel,
                                        panel + kWordsBytes,
                                        segment_bytes,
                                        panel + kWordsBytes + weight_bytes};
        Ints sums[kMr][2];
        Tile::template Accumulate<kRows, kVectors>(operands, sums);
        if constexpr (kIsDynamic) {
          StoreFloats<kRows, kVectors>(args, panel, operands.end, sums, row, column);
        } else {
          StoreInt8<kRows, kVectors>(args, requantizer, operands.end, sums, row, column);
        }
      };
      int64_t column = 0;
      for (; args.n - column > (2 - Tile::kMinVectors) * Isa::kLanes; column += kNr, panel += args.panel_bytes) {
        multiply(std::integral_constant<int, 2>(), column);
      }
      if constexpr (Tile::kMinVectors == 1) {
        if (column < args.n) multiply(std::integral_constant<int, 1>(), column);
      }
    }
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void StoreInt8(const GemmArgs& args, const VectorRequantizer<Isa>& requantizer,
                                               const std::byte* multipliers, const Ints (&sums)[kMr][2], int64_t row,
                                               int64_t column) {
    const int64_t stride = args.int8_out.stride;
    const int64_t columns = args.n - column;
    int8_t* out = args.int8_out.data + row * stride + column;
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

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void StoreFloats(const GemmArgs& args, const std::byte* panel, const std::byte* scales,
                                                 const Ints (&sums)[kMr][2], int64_t row, int64_t column) {
    const auto* floats = reinterpret_cast<const float*>(scales);
    Vector results[kRows][kVectors];
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const RowScale& of_row = args.row_scales[args.pointers != nullptr ? 0 : row + r];
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        results[r][v] =
            DequantizeSums<Isa>(sums[r][v], {of_row.zero_point + Tile::kLhsOffset, of_row.scale},
                                panel + v * sizeof(Ints), floats + v * Isa::kLanes, floats + kNr + v * Isa::kLanes);
      }
    }
    StoreTile<Isa>(results, kRows, args.n - column, args.out, Bounds<Isa>(args.out), row, column);
  }
};

}  // namespace preheat
