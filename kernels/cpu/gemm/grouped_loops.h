// The GEMM for the layout of grouped_panels.h, with 4- or 8-bit weights. A panel is two vectors wide.
//
// A packed row of the lhs operand is a series of spans, over which the sums stay integers: a chunk for 4-bit weights,
// and a group for 8-bit ones. Each span ends in the 32-bit correction for the weights being stored unsigned. Without
// VNNI, the numbers that meet 8-bit weights are packed as i16. A sum may then wrap around until it is corrected.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/cpu/gemm/gemm_args.h"
#include "kernels/cpu/gemm/grouped_panels.h"
#include "kernels/cpu/simd/vector_of.h"

namespace preheat {

template <typename Isa, int kMr>
class GroupedGemmLoops {
 public:
  static constexpr GemmFunctions Functions() { return {Multiply<kMr>, PackLhs, DequantizePanel}; }

 private:
  using Vector = typename Isa::Vector;
  using Ints = typename Isa::Ints;
  static constexpr int64_t kLanes = Isa::kLanes;
  static constexpr int64_t kNr = 2 * kLanes;
  static constexpr int64_t kWord = 4;
  static constexpr int64_t kLine = 64;
  static constexpr int64_t kHeaderBytes = 4 * sizeof(Vector);
  // A single row waits for memory, which serves one core a quarter faster if it reads from several places at once.
  // The numbers were tuned on a Zen 5 for AVX-512, and otherwise on a Zen 3.
  static constexpr int kStreams = Isa::kLanes == 16 ? 3 : 4;
  static constexpr int64_t kStreamPrefetchBytes = Isa::kLanes == 16 ? 2304 : 1152;
  static constexpr int64_t kPrefetchBytes = 2048;
  using ByteOperand = std::conditional_t<Isa::kLanes == 16, int8_t, int16_t>;
  using Words = VectorOf<uint32_t, Isa>;

  template <typename T>
  static T Load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof(value));
    return value;
  }
  static Ints Splat(const std::byte* word) { return Ints{} + Load<int32_t>(word); }
  static int64_t Chunks(const WeightFormat& format) { return (format.group_size + kGroupChunk - 1) / kGroupChunk; }

  static constexpr int64_t LhsChunkBytes(int64_t bits) {
    return bits == 4 ? kGroupChunk : kGroupChunk * sizeof(ByteOperand);
  }

  template <typename Number, typename Operand, int kBits>
  static void PackRow(const WeightFormat& format, const std::byte* from, std::byte* to) {
    const auto* row = reinterpret_cast<const Number*>(from);
    for (const Number* end = row + format.k; row < end; row += format.group_size) {
      int32_t sum = 0;
      for (int64_t first = 0; first < format.group_size; first += kGroupChunk) {
        const int64_t rest = format.group_size - first;
        const Number* chunk = row + first;
        Number padded[kGroupChunk];
        if (rest < kGroupChunk) {
          std::memset(padded, 0, sizeof(padded));
          chunk = static_cast<const Number*>(std::memcpy(padded, chunk, static_cast<size_t>(rest) * sizeof(Number)));
        }
        Operand operands[kGroupChunk];
        for (int64_t i = 0; i < kGroupChunk; ++i) sum += operands[i] = Operand{chunk[i]};
        std::memcpy(to, operands, sizeof(operands));
        to += sizeof(operands);
        if (kBits == 4 || rest <= kGroupChunk) {
          const int32_t correction = std::exchange(sum, 0) * -(1 << (kBits - 1));
          std::memcpy(to, &correction, kWord);
          to += kWord;
        }
      }
    }
  }

  static void PackLhs(const PackLhsArgs& args) {
    const auto pack_row = args.format.bits == 4 ? PackRow<int8_t, int8_t, 4>
                          : args.is_wide        ? PackRow<ByteOperand, ByteOperand, 8>
                                                : PackRow<int8_t, ByteOperand, 8>;
    for (int64_t row = 0; row < args.m; ++row)
      pack_row(args.format, args.from + row * args.from_stride, args.to + row * args.to_stride);
  }

  // Calls body(i) for each i in [0, kCount), with no loop left, so that arrays of vectors stay in registers.
  template <int kCount, typename Body>
  static void Unrolled(const Body& body) {
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) body(i);
  }

  template <int64_t kBytes>
  [[gnu::always_inline]] static void Prefetch(const std::byte* from) {
#pragma GCC unroll 32
    for (int64_t i = 0; i < kBytes; i += kLine) __builtin_prefetch(from + i);
  }

  // AddNibbles and AddBytes add the products of one chunk to the sums.
  template <int kRows>
  static void AddNibbles(const std::byte* lhs, int64_t stride, const std::byte* weights, Ints (&sums)[kRows][2]) {
    Prefetch<kGroupChunk / 2 * kNr + 1>(weights + (kRows == 1 ? kStreamPrefetchBytes : kPrefetchBytes));
#pragma GCC unroll 8
    for (int word = 0; word < kGroupChunk / kWord; ++word) {
      Ints levels[2];
      Unrolled<2>([&](int v) {
        levels[v] = Load<Ints>(weights + (word / 2 * 2 + v) * sizeof(Ints)) >> (word % 2 * 4) & 0x0F0F0F0F;
      });
      Unrolled<kRows>([&](int r) {
        const Ints operands = Splat(lhs + r * stride + word * kWord);
        Unrolled<2>([&](int v) { sums[r][v] = Isa::DotNibbles(sums[r][v], levels[v], operands); });
      });
    }
    Unrolled<kRows>([&](int r) { Unrolled<2>([&](int v) { sums[r][v] = Isa::FinishNibbles(sums[r][v]); }); });
  }

  template <int kRows>
  static void AddBytes(const std::byte* lhs, int64_t stride, const std::byte* weights, Ints (&sums)[kRows][2]) {
    constexpr int64_t kStepBytes = Isa::kBytesPerDot * kNr;
    constexpr int64_t kLhsBytes = Isa::kBytesPerDot * sizeof(ByteOperand);
    for (const std::byte* end = weights + kGroupChunk * kNr; weights < end;) {
      Prefetch<4 * kStepBytes>(weights + (kRows == 1 ? kStreamPrefetchBytes : kPrefetchBytes));
#pragma GCC unroll 4
      for (int step = 0; step < 4; ++step, lhs += kLhsBytes, weights += kStepBytes) {
        const Ints levels[2] = {Isa::LoadWeightBytes(weights), Isa::LoadWeightBytes(weights + kStepBytes / 2)};
        Unrolled<kRows>([&](int r) {
          const Ints operands = kLhsBytes == kWord ? Splat(lhs + r * stride) : Load<Ints>(lhs + r * stride);
          Unrolled<2>([&](int v) { sums[r][v] = Isa::DotBytes(sums[r][v], levels[v], operands); });
        });
      }
    }
  }

  static Vector LoadScales(const std::byte* scales, bool is_bf16, int vector) {
    return is_bf16 ? Isa::LoadBf16(scales + vector * sizeof(Vector) / 2)
                   : Load<Vector>(scales + vector * sizeof(Vector));
  }

  // Adds the scaled sums of a span to the totals.
  template <int kRows>
  static void EndSpan(const Ints (&sums)[kRows][2], const std::byte* corrections, int64_t stride,
                      const std::byte* scales, bool bf16_scales, Vector (&totals)[kRows][2]) {
    Unrolled<2>([&](int v) {
      const Vector scale = LoadScales(scales, bf16_scales, v);
      Unrolled<kRows>([&](int r) {
        const Words corrected = reinterpret_cast<Words>(sums[r][v]) + Load<uint32_t>(corrections + r * stride);
        const Vector sum = __builtin_convertvector(reinterpret_cast<Ints>(corrected), Vector);
        totals[r][v] = Isa::MultiplyAdd(sum, scale, totals[r][v]);
      });
    });
  }

  [[gnu::noinline, gnu::flatten]] static void Finish(const GemmArgs& args, const std::byte* panel, int64_t column,
                                                     const Vector (*totals)[2]) {
    const FloatOutput to = args.out;
    const Vector low = Isa::Splat(to.min);
    const Vector high = Isa::Splat(to.max);
    const int64_t count = args.n - column;
    for (int64_t r = 0, rows = args.m; r < rows; ++r) {
      const Vector offset = Isa::Splat(static_cast<float>(-args.row_scales[r].zero_point));
      const Vector scale = Isa::Splat(args.row_scales[r].scale);
      float* out = to.data + r * to.stride + column;
      Unrolled<2>([&](int v) {
        if (v * kLanes >= count) return;
        Vector x = Isa::MultiplyAdd(Load<Vector>(panel + v * sizeof(Vector)), offset, totals[r][v]);
        x = Isa::MultiplyAdd(x, scale, Load<Vector>(panel + (2 + v) * sizeof(Vector)));
        if (to.addend != nullptr) x += Load<Vector>(to.addend + r * to.addend_stride + column + v * kLanes);
        x = Isa::Clamp(x, low, high);
        count >= (v + 1) * kLanes ? Isa::Store(out + v * kLanes, x)
                                  : Isa::StoreFirst(out + v * kLanes, x, count - v * kLanes);
      });
    }
  }

  template <int kBits, int kRows>
  [[gnu::flatten]] static void MultiplyRows(const GemmArgs& args) {
    const WeightFormat& format = *args.format;
    const int64_t chunks = Chunks(format);
    const int64_t stride = args.lhs_stride;
    const bool bf16_scales = format.scale_dtype == DType::kBF16;
    const std::byte* weights = args.panels;
    for (int64_t column = 0; column < args.n; column += kNr) {
      const std::byte* panel = weights;
      const std::byte* lhs = args.lhs;
      Vector totals[kRows][2];
      Unrolled<kRows>([&](int r) { totals[r][0] = totals[r][1] = Vector{}; });
      for (weights += kHeaderBytes; weights < panel + args.panel_bytes;) {
        const std::byte* scales = weights;
        weights += bf16_scales ? sizeof(Vector) : 2 * sizeof(Vector);
        for (int64_t span = kBits == 4 ? chunks : 1; span > 0; --span, lhs += kWord) {
          Ints sums[kRows][2];
          Unrolled<kRows>([&](int r) { sums[r][0] = sums[r][1] = Ints{}; });
          for (int64_t chunk = kBits == 4 ? 1 : chunks; chunk > 0; --chunk) {
            kBits == 4 ? AddNibbles(lhs, stride, weights, sums) : AddBytes(lhs, stride, weights, sums);
            lhs += LhsChunkBytes(kBits);
            weights += kGroupChunk * kBits / 8 * kNr;
          }
          EndSpan(sums, lhs, stride, scales, bf16_scales, totals);
        }
      }
      Finish(args, panel, column, totals);
    }
  }

  // Multiplies one row by `count` panels at once, from panel `first` on and `gap` apart, with the sums of MultiplyRows.
  template <int kBits>
  [[gnu::flatten]] static void MultiplyStreams(const GemmArgs& args, int64_t first, int64_t gap, int64_t count) {
    const WeightFormat& format = *args.format;
    const int64_t chunks = Chunks(format);
    const bool bf16_scales = format.scale_dtype == DType::kBF16;
    const int64_t gap_bytes = gap * args.panel_bytes;
    const std::byte* panel = args.panels + first * args.panel_bytes;
    const std::byte* lhs = args.lhs;
    Vector totals[kStreams][1][2] = {};
    Ints carried[kStreams][2] = {};
    for (const std::byte* weights = panel + kHeaderBytes; weights < panel + args.panel_bytes;) {
      const std::byte* scales = weights;
      weights += bf16_scales ? sizeof(Vector) : 2 * sizeof(Vector);
      for (int64_t chunk = 0; chunk < chunks; ++chunk, weights += kGroupChunk * kBits / 8 * kNr) {
        const bool ends_span = kBits == 4 || chunk + 1 == chunks;
        const std::byte* next = lhs + LhsChunkBytes(kBits);
#pragma GCC unroll 4
        for (int s = 0; s < kStreams; ++s) {
          if (s == count) break;
          Ints sums[1][2] = {};
          if (kBits == 8 && chunk > 0) Unrolled<2>([&](int v) { sums[0][v] = carried[s][v]; });
          kBits == 4 ? AddNibbles(lhs, 0, weights + s * gap_bytes, sums)
                     : AddBytes(lhs, 0, weights + s * gap_bytes, sums);
          if (ends_span) {
            EndSpan(sums, next, 0, scales + s * gap_bytes, bf16_scales, totals[s]);
          } else {
            Unrolled<2>([&](int v) { carried[s][v] = sums[0][v]; });
          }
        }
        lhs = ends_span ? next + kWord : next;
      }
    }
    for (int64_t s = 0; s < count; ++s) Finish(args, panel + s * gap_bytes, (first + s * gap) * kNr, totals[s]);
  }

  template <int kRows>
  static void Multiply(const GemmArgs& args) {
    if constexpr (kRows > 1) {
      if (args.m < kRows) return Multiply<kRows - 1>(args);
      (args.format->bits == 4 ? MultiplyRows<4, kRows> : MultiplyRows<8, kRows>)(args);
    } else {
      const int64_t panels = (args.n + kNr - 1) / kNr;
      const int64_t gap = (panels + kStreams - 1) / kStreams;
      for (int64_t panel = 0; panel < panels; panel += gap) {
        Prefetch<kStreamPrefetchBytes + kHeaderBytes>(args.panels + panel * args.panel_bytes);
      }
      for (int64_t first = 0; first < gap; ++first) {
        const int64_t count = (panels - first + gap - 1) / gap;
        (args.format->bits == 4 ? MultiplyStreams<4> : MultiplyStreams<8>)(args, first, gap, count);
      }
    }
  }

  template <int kBits>
  [[gnu::flatten]] static void DequantizeAs(const WeightFormat& format, const std::byte* panel, float* to) {
    constexpr int kStepDepth = kBits == 4 ? 8 : Isa::kBytesPerDot;
    constexpr int64_t kStepBytes = kStepDepth * kBits / 8 * kNr;
    const bool bf16_scales = format.scale_dtype == DType::kBF16;
    std::memcpy(to, panel + kHeaderBytes / 2, kNr * sizeof(float));
    const std::byte* weights = panel + kHeaderBytes;
    to += kNr;
    for (const float* end = to + format.k * kNr; to < end; to += format.group_size * kNr) {
      const Vector scales[2] = {LoadScales(weights, bf16_scales, 0), LoadScales(weights, bf16_scales, 1)};
      weights += bf16_scales ? sizeof(Vector) : 2 * sizeof(Vector);
      for (int64_t k = 0, count = format.group_size; k < Chunks(format) * kGroupChunk;
           k += kStepDepth, weights += kStepBytes) {
        Prefetch<kStepBytes>(weights + kPrefetchBytes);
        Unrolled<2>([&](int v) {
          const std::byte* from = weights + v * kStepBytes / 2;
          const Ints levels = kBits == 4 ? Load<Ints>(from) : Isa::LoadWeightBytes(from);
          Unrolled<kStepDepth>([&](int i) {
            const int shift = kBits == 4 ? i % 4 * 8 + i / 4 * 4 : i * 32 / kStepDepth;
            const Ints weight = (levels >> shift & ((1 << kBits) - 1)) - (1 << (kBits - 1));
            const Vector real = __builtin_convertvector(weight, Vector) * scales[v];
            if (k + i < count) std::memcpy(to + (k + i) * kNr + v * kLanes, &real, sizeof(real));
          });
        });
      }
    }
  }

  static void DequantizePanel(const WeightFormat& format, const std::byte* panel, float* to) {
    (format.bits == 4 ? DequantizeAs<4> : DequantizeAs<8>)(format, panel, to);
  }
};

}  // namespace preheat
