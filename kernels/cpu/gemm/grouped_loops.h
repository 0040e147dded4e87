// Our integer microkernels, for the layout of panel.h. An instruction set supplies:
//
//   Floats, Ints             vectors of kLanes, of which a tile's row is two
//   kTileRows, kByteStep     the latter as in PackPanel. With 2, rows are staged in 16 bits for 8-bit weights
//   WidenScales(from)        loads bf16
//   LoadBytes(from)          a step of 8-bit weights
//   AddBytes, AddNibbles     (sums, weights, word): adds to each lane the products of its weights and the word's parts
//   FinishNibbles(sums)      the 32-bit sums, after a chunk of AddNibbles
//
// A staged row is a series of spans, over which sums stay integers: a chunk for 4-bit weights, a group for 8-bit ones.
// Each ends in the 32-bit correction for the weights being stored unsigned.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/cpu/gemm/grouped_panels.h"

namespace preheat::dynamic {

template <typename Isa>
class IntegerLoops {
 public:
  static constexpr IntegerMicrokernels Set(Family family) {
    return {family, {Isa::kTileRows, kWidth}, PanelSize, Pack, StagedBytes, Stage, Multiply, Widen};
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  static constexpr int64_t kLanes = Isa::kLanes;
  static constexpr int64_t kWidth = 2 * kLanes;
  static constexpr int64_t kWord = 4;
  static constexpr int64_t kLine = 64;
  static constexpr int64_t kHeaderBytes = 4 * sizeof(Floats);
  // A single row waits for memory, which serves one core a quarter faster if it reads from several places at once.
  static constexpr int kStreams = 4;
  static constexpr int64_t kStreamPrefetchBytes = 1152;
  static constexpr int64_t kPrefetchBytes = 2048;
  using ByteOperand = std::conditional_t<Isa::kByteStep == 2, int16_t, int8_t>;

  template <typename T>
  static T Load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof(value));
    return value;
  }
  static Ints Splat(const std::byte* word) { return Ints{} + Load<int32_t>(word); }
  static Floats Splat(float x) { return x - Floats{}; }
  static int64_t Chunks(const WeightFormat& format) { return (format.group_size + kChunk - 1) / kChunk; }

  static constexpr int64_t StagedChunkBytes(int64_t bits) { return bits == 4 ? kChunk : kChunk * sizeof(ByteOperand); }

  static int64_t PanelSize(const WeightFormat& format) { return PanelBytes(format, kWidth); }
  static void Pack(const WeightFormat& format, const PanelSource& source, std::byte* panel) {
    PackPanel(format, source, kWidth, Isa::kByteStep, panel);
  }

  static int64_t StagedBytes(const WeightFormat& format) {
    const int64_t chunks = Chunks(format);
    return format.groups() * (chunks * StagedChunkBytes(format.bits) + (format.bits == 4 ? chunks : 1) * kWord);
  }

  template <typename Operand, int kBits>
  static void StageAs(const WeightFormat& format, const int8_t* row, std::byte* to) {
    for (const int8_t* end = row + format.depth; row < end; row += format.group_size) {
      int32_t sum = 0;
      for (int64_t first = 0; first < format.group_size; first += kChunk) {
        const int64_t left = format.group_size - first;
        const int8_t* chunk = row + first;
        int8_t padded[kChunk];
        if (left < kChunk) {
          std::memset(padded, 0, kChunk);
          chunk = static_cast<const int8_t*>(std::memcpy(padded, chunk, static_cast<size_t>(left)));
        }
        Operand operands[kChunk];
        for (int64_t i = 0; i < kChunk; ++i) sum += operands[i] = Operand{chunk[i]};
        std::memcpy(to, operands, sizeof(operands));
        to += sizeof(operands);
        if (kBits == 4 || left <= kChunk) {
          const int32_t correction = std::exchange(sum, 0) * -(1 << (kBits - 1));
          std::memcpy(to, &correction, kWord);
          to += kWord;
        }
      }
    }
  }

  static void Stage(const WeightFormat& format, const int8_t* row, std::byte* to) {
    (format.bits == 4 ? StageAs<int8_t, 4> : StageAs<ByteOperand, 8>)(format, row, to);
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

  // These two add the products of a chunk to the sums.
  template <int kRows>
  static void AddNibbles(const std::byte* left, int64_t stride, const std::byte* weights, Ints (&sums)[kRows][2]) {
    Prefetch<kChunk / 2 * kWidth + 1>(weights + (kRows == 1 ? kStreamPrefetchBytes : kPrefetchBytes));
#pragma GCC unroll 8
    for (int word = 0; word < kChunk / kWord; ++word) {
      Ints levels[2];
      Unrolled<2>([&](int v) {
        levels[v] = Load<Ints>(weights + (word / 2 * 2 + v) * sizeof(Ints)) >> (word % 2 * 4) & 0x0F0F0F0F;
      });
      Unrolled<kRows>([&](int r) {
        const Ints operands = Splat(left + r * stride + word * kWord);
        Unrolled<2>([&](int v) { sums[r][v] = Isa::AddNibbles(sums[r][v], levels[v], operands); });
      });
    }
    Unrolled<kRows>([&](int r) { Unrolled<2>([&](int v) { sums[r][v] = Isa::FinishNibbles(sums[r][v]); }); });
  }

  template <int kRows>
  static void AddBytes(const std::byte* left, int64_t stride, const std::byte* weights, Ints (&sums)[kRows][2]) {
    constexpr int64_t kStepBytes = Isa::kByteStep * kWidth;
    for (const std::byte* end = weights + kChunk * kWidth; weights < end;) {
      Prefetch<4 * kStepBytes>(weights + (kRows == 1 ? kStreamPrefetchBytes : kPrefetchBytes));
#pragma GCC unroll 4
      for (int step = 0; step < 4; ++step, left += kWord, weights += kStepBytes) {
        const Ints levels[2] = {Isa::LoadBytes(weights), Isa::LoadBytes(weights + kStepBytes / 2)};
        Unrolled<kRows>([&](int r) {
          const Ints operands = Splat(left + r * stride);
          Unrolled<2>([&](int v) { sums[r][v] = Isa::AddBytes(sums[r][v], levels[v], operands); });
        });
      }
    }
  }

  static Floats LoadScales(const std::byte* scales, bool narrow, int vector) {
    return narrow ? Isa::WidenScales(scales + vector * sizeof(Floats) / 2)
                  : Load<Floats>(scales + vector * sizeof(Floats));
  }

  // Adds the scaled sums of a span to the totals.
  template <int kRows>
  static void EndSpan(const Ints (&sums)[kRows][2], const std::byte* corrections, int64_t stride,
                      const std::byte* scales, bool narrow_scales, Floats (&totals)[kRows][2]) {
    Unrolled<2>([&](int v) {
      const Floats scale = LoadScales(scales, narrow_scales, v);
      Unrolled<kRows>([&](int r) {
        const Floats sum = __builtin_convertvector(sums[r][v] + Splat(corrections + r * stride), Floats);
        totals[r][v] = Isa::MultiplyAdd(sum, scale, totals[r][v]);
      });
    });
  }

  [[gnu::noinline, gnu::flatten]] static void Finish(const IntegerStrip& strip, const std::byte* panel, int64_t column,
                                                     const Floats (*totals)[2]) {
    const FloatOutput to = strip.to;
    const Floats low = Splat(to.low);
    const Floats high = Splat(to.high);
    const int64_t count = strip.columns - column;
    for (int64_t r = 0, rows = strip.rows; r < rows; ++r) {
      const Floats offset = Splat(static_cast<float>(-strip.scales[r].zero_point));
      const Floats scale = Splat(strip.scales[r].scale);
      float* out = to.out + r * to.out_stride + column;
      Unrolled<2>([&](int v) {
        if (v * kLanes >= count) return;
        Floats x = Isa::MultiplyAdd(Load<Floats>(panel + v * sizeof(Floats)), offset, totals[r][v]);
        x = Isa::MultiplyAdd(x, scale, Load<Floats>(panel + (2 + v) * sizeof(Floats)));
        if (to.addend != nullptr) x += Load<Floats>(to.addend + r * to.addend_stride + column + v * kLanes);
        x = low > x ? low : x;
        x = high < x ? high : x;
        if (count >= (v + 1) * kLanes) {
          std::memcpy(out + v * kLanes, &x, sizeof(x));
        } else {
          const Floats part = x;
          std::memcpy(out + v * kLanes, &part, (count - v * kLanes) * sizeof(float));
        }
      });
    }
  }

  template <int kBits, int kRows>
  [[gnu::flatten]] static void MultiplyRows(const WeightFormat& format, const IntegerStrip& strip) {
    const int64_t chunks = Chunks(format);
    const int64_t stride = strip.left_stride;
    const bool narrow_scales = format.scale_dtype == DType::kBF16;
    const std::byte* weights = strip.panels;
    for (int64_t column = 0; column < strip.columns; column += kWidth) {
      const std::byte* panel = weights;
      const std::byte* left = strip.left;
      Floats totals[kRows][2];
      Unrolled<kRows>([&](int r) { totals[r][0] = totals[r][1] = Floats{}; });
      for (weights += kHeaderBytes; weights < panel + strip.panel_bytes;) {
        const std::byte* scales = weights;
        weights += narrow_scales ? sizeof(Floats) : 2 * sizeof(Floats);
        for (int64_t span = kBits == 4 ? chunks : 1; span > 0; --span, left += kWord) {
          Ints sums[kRows][2];
          Unrolled<kRows>([&](int r) { sums[r][0] = sums[r][1] = Ints{}; });
          for (int64_t chunk = kBits == 4 ? 1 : chunks; chunk > 0; --chunk) {
            kBits == 4 ? AddNibbles(left, stride, weights, sums) : AddBytes(left, stride, weights, sums);
            left += StagedChunkBytes(kBits);
            weights += kChunk * kBits / 8 * kWidth;
          }
          EndSpan(sums, left, stride, scales, narrow_scales, totals);
        }
      }
      Finish(strip, panel, column, totals);
    }
  }

  // The same arithmetic for one row and `count` panels at once, from `first` on and `gap` apart.
  template <int kBits>
  [[gnu::flatten]] static void MultiplyStreams(const WeightFormat& format, const IntegerStrip& strip, int64_t first,
                                               int64_t gap, int64_t count) {
    const int64_t chunks = Chunks(format);
    const bool narrow_scales = format.scale_dtype == DType::kBF16;
    const int64_t gap_bytes = gap * strip.panel_bytes;
    const std::byte* panel = strip.panels + first * strip.panel_bytes;
    const std::byte* left = strip.left;
    Floats totals[kStreams][1][2] = {};
    Ints carried[kStreams][2] = {};
    for (const std::byte* weights = panel + kHeaderBytes; weights < panel + strip.panel_bytes;) {
      const std::byte* scales = weights;
      weights += narrow_scales ? sizeof(Floats) : 2 * sizeof(Floats);
      for (int64_t chunk = 0; chunk < chunks; ++chunk, weights += kChunk * kBits / 8 * kWidth) {
        const bool ends_span = kBits == 4 || chunk + 1 == chunks;
        const std::byte* next = left + StagedChunkBytes(kBits);
#pragma GCC unroll 4
        for (int s = 0; s < kStreams; ++s) {
          if (s == count) break;
          Ints sums[1][2] = {};
          if (kBits == 8 && chunk > 0) Unrolled<2>([&](int v) { sums[0][v] = carried[s][v]; });
          kBits == 4 ? AddNibbles(left, 0, weights + s * gap_bytes, sums)
                     : AddBytes(left, 0, weights + s * gap_bytes, sums);
          if (ends_span) {
            EndSpan(sums, next, 0, scales + s * gap_bytes, narrow_scales, totals[s]);
          } else {
            Unrolled<2>([&](int v) { carried[s][v] = sums[0][v]; });
          }
        }
        left = ends_span ? next + kWord : next;
      }
    }
    for (int64_t s = 0; s < count; ++s) Finish(strip, panel + s * gap_bytes, (first + s * gap) * kWidth, totals[s]);
  }

  template <int kRows = Isa::kTileRows>
  static void Multiply(const WeightFormat& format, const IntegerStrip& strip) {
    if constexpr (kRows > 1) {
      if (strip.rows < kRows) return Multiply<kRows - 1>(format, strip);
      (format.bits == 4 ? MultiplyRows<4, kRows> : MultiplyRows<8, kRows>)(format, strip);
    } else {
      const int64_t panels = (strip.columns + kWidth - 1) / kWidth;
      const int64_t gap = (panels + kStreams - 1) / kStreams;
      for (int64_t panel = 0; panel < panels; panel += gap) {
        Prefetch<kStreamPrefetchBytes + kHeaderBytes>(strip.panels + panel * strip.panel_bytes);
      }
      for (int64_t first = 0; first < gap; ++first) {
        const int64_t count = (panels - first + gap - 1) / gap;
        (format.bits == 4 ? MultiplyStreams<4> : MultiplyStreams<8>)(format, strip, first, gap, count);
      }
    }
  }

  template <int kBits>
  [[gnu::flatten]] static void WidenAs(const WeightFormat& format, const std::byte* panel, float* to) {
    constexpr int kStepDepth = kBits == 4 ? 8 : Isa::kByteStep;
    constexpr int64_t kStepBytes = kStepDepth * kBits / 8 * kWidth;
    const bool narrow_scales = format.scale_dtype == DType::kBF16;
    std::memcpy(to, panel + kHeaderBytes / 2, kWidth * sizeof(float));
    const std::byte* weights = panel + kHeaderBytes;
    to += kWidth;
    for (const float* end = to + format.depth * kWidth; to < end; to += format.group_size * kWidth) {
      const Floats scales[2] = {LoadScales(weights, narrow_scales, 0), LoadScales(weights, narrow_scales, 1)};
      weights += narrow_scales ? sizeof(Floats) : 2 * sizeof(Floats);
      for (int64_t k = 0, count = format.group_size; k < Chunks(format) * kChunk;
           k += kStepDepth, weights += kStepBytes) {
        Prefetch<kStepBytes>(weights + kPrefetchBytes);
        Unrolled<2>([&](int v) {
          const std::byte* from = weights + v * kStepBytes / 2;
          const Ints levels = kBits == 4 ? Load<Ints>(from) : Isa::LoadBytes(from);
          Unrolled<kStepDepth>([&](int i) {
            const int shift = kBits == 4 ? i % 4 * 8 + i / 4 * 4 : i * 32 / kStepDepth;
            const Ints weight = (levels >> shift & ((1 << kBits) - 1)) - (1 << (kBits - 1));
            const Floats real = __builtin_convertvector(weight, Floats) * scales[v];
            if (k + i < count) std::memcpy(to + (k + i) * kWidth + v * kLanes, &real, sizeof(real));
          });
        });
      }
    }
  }

  static void Widen(const WeightFormat& format, const std::byte* panel, float* to) {
    (format.bits == 4 ? WidenAs<4> : WidenAs<8>)(format, panel, to);
  }
};

}  // namespace preheat::dynamic
