// The GEMM in f32 or f16, direct and indirect, for panels that are two vectors wide. It reads XNNPACK's layout.
#pragma once

#include <utility>

#include "kernels/cpu/gemm/store_sums.h"

namespace preheat {

// The sums of kMr rows must fit in the registers, with three to spare.
template <typename Isa, int kMr>
class FloatGemmLoops {
 public:
  static void Multiply(const GemmArgs& args) {
    const Bounds<Isa> bounds(OutputOf<T>(args));
    if constexpr (kIsF16) {
      if (args.k * args.segments > kChunk + kChunk / 2) return MultiplyAtMost<kMr, true>(args, bounds);
    }
    MultiplyAtMost<kMr, false>(args, bounds);
  }

 private:
  using T = typename Isa::Element;
  using Vector = typename Isa::Vector;
  using Pointers = const std::byte* const*;
  static constexpr int kLanes = Isa::kLanes;
  static constexpr int64_t kNr = 2 * kLanes;
  static constexpr int64_t kRowBytes = kNr * sizeof(T);
  static constexpr int kCacheLineBytes = 64;
#if defined(__aarch64__)
  static constexpr bool kByLane = true;  // One load brings kLanes terms of a row of the left operand.
#else
  static constexpr bool kByLane = false;
#endif
  // Each addition in f16 rounds the whole sum so far. Adding up chunks of this many terms first gives a sum of 1,000
  // terms a quarter of the error, for 3% more instructions.
  static constexpr bool kIsF16 = sizeof(T) == 2;
  static constexpr int kChunk = 32;
  static constexpr bool kInPairs = !kIsF16 && kLanes >= 8;

  template <int kRows, bool kInChunks>
  [[gnu::noinline]] static void MultiplyAtMost(const GemmArgs& args, const Bounds<Isa>& bounds) {
    if constexpr (kRows > 1) {
      if (args.m < kRows) return MultiplyAtMost<kRows - 1, kInChunks>(args, bounds);
    }
    const std::byte* rows[kRows];
    Pointers pointers = args.pointers;
    if (pointers == nullptr) {
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) rows[r] = args.lhs + r * args.lhs_stride;
      pointers = rows;
    }
    const std::byte* panel = args.panels;
    Prefetch prefetch{args.prefetch, args.prefetch_step};
    if (args.prefetch == 0)
      prefetch = {reinterpret_cast<uintptr_t>(panel) + (kByLane ? 512 : 0), kByLane ? kRowBytes : 0};
    int64_t column = 0;
    if constexpr (kRows <= (kByLane ? 3 : 2)) {
      // With so few sums each would wait for its last step, so several panels are taken at once.
      constexpr int kPanels = kRows == 1 ? 4 : 2;
      for (; args.n - column >= kPanels * kNr; column += kPanels * kNr, panel += kPanels * args.panel_bytes) {
        MultiplyPanel<kRows, 2 * kPanels, kInChunks>(args, bounds, pointers, panel, column, prefetch);
      }
    }
    for (; args.n - column > kLanes; column += kNr, panel += args.panel_bytes) {
      MultiplyPanel<kRows, 2, kInChunks>(args, bounds, pointers, panel, column, prefetch);
    }
    if (column >= args.n) return;
    if constexpr (kInPairs) {
      MultiplyInPairs<kRows>(args, bounds, pointers, panel, column, std::make_integer_sequence<int, kLanes>{});
    } else {
      MultiplyPanel<kRows, 1, kInChunks>(args, bounds, pointers, panel, column, prefetch);
    }
  }

  // Computes half a panel. One vector for each row would need a load for each multiplication, and be too few sums to
  // keep the core busy. So each broadcast brings two terms, and the even and the odd terms have lanes of their own.
  template <int kRows, int... kLane>
  [[gnu::noinline]] static void MultiplyInPairs(const GemmArgs& args, const Bounds<Isa>& bounds, Pointers pointers,
                                                const std::byte* panel, int64_t column,
                                                std::integer_sequence<int, kLane...> /*lanes*/) {
    using Pairs [[gnu::vector_size(sizeof(Vector))]] = int64_t;
    const auto* weights = reinterpret_cast<const T*>(panel);
    // The first vector has columns 0 and 1 of every four, and the second has columns 2 and 3.
    Vector right[2];
    const auto interleave = [&](Vector even, Vector odd) __attribute__((always_inline)) {
      right[0] = __builtin_shufflevector(even, odd, (kLane / 4 * 4 + kLane % 4 / 2 + kLane % 2 * kLanes)...);
      right[1] = __builtin_shufflevector(even, odd, (kLane / 4 * 4 + kLane % 4 / 2 + kLane % 2 * kLanes + 2)...);
    };
    Vector sums[kRows][2];
    interleave(args.has_no_bias ? Vector{} : Isa::Load(weights), Vector{});
    PREHEAT_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) sums[i / 2][i % 2] = right[i % 2];
    const auto add = [&](int r, Pairs left) __attribute__((always_inline)) {
      sums[r][0] = Isa::MultiplyAdd(reinterpret_cast<Vector>(left), right[0], sums[r][0]);
      sums[r][1] = Isa::MultiplyAdd(reinterpret_cast<Vector>(left), right[1], sums[r][1]);
    };
    const Output<T>& to = OutputOf<T>(args);
    PrefetchRows<kRows, kLanes>(to.data + column, to.stride);
    const int64_t length = args.k;
    weights += kNr;
    for (int64_t segment = args.segments; segment > 0; --segment, pointers += args.pointer_rows) {
      if (IsPadding<kRows>(pointers, args.zeros)) {
        weights += length * kNr;
        continue;
      }
      int64_t k = 0;
      for (; k + 2 <= length; k += 2, weights += 2 * kNr) {
        interleave(Isa::Load(weights), Isa::Load(weights + kNr));
        PREHEAT_UNROLL
        for (int r = 0; r < kRows; ++r) {
          int64_t pair = 0;
          __builtin_memcpy(&pair, pointers[r] + k * sizeof(T), sizeof(pair));
          add(r, Pairs{} + pair);
        }
      }
      if (k == length) continue;
      interleave(Isa::Load(weights), Vector{});
      weights += kNr;
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r)
        add(r, reinterpret_cast<Pairs>(Isa::Splat(reinterpret_cast<const T*>(pointers[r])[k])) & UINT32_MAX);
    }
    Vector totals[kRows][1];
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const auto& [low, high] = sums[r];
      totals[r][0] =
          __builtin_shufflevector(low, high, (kLane / 4 * 4 + kLane % 2 * 2 + kLane % 4 / 2 * kLanes)...) +
          __builtin_shufflevector(low, high, (kLane / 4 * 4 + kLane % 2 * 2 + kLane % 4 / 2 * kLanes + 1)...);
    }
    StoreTile<Isa>(totals, kRows, args.n - column, to, bounds, 0, column);
  }

  struct Prefetch {
    uintptr_t address;
    int64_t step;

    [[gnu::always_inline]] void Advance(int terms) {
      __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
      address += terms * step;
    }
  };

  template <int kRows, int kVectors>
  struct Tile {
    static constexpr int kPanels = (kVectors + 1) / 2;
    const std::byte* panels[kPanels];  // The row of each that was read last.
    Vector sums[kRows][kVectors];
    Vector chunks[kRows][kVectors];  // The bias, and the chunks that are finished.

    // A vector of weights from so many rows further on.
    [[gnu::always_inline]] Vector Right(int rows, int v) const {
      return Isa::Load(reinterpret_cast<const T*>(panels[v / 2] + rows * kRowBytes) + v % 2 * kLanes);
    }

    // The assembly hides where the pointers are. Otherwise compilers merge loads that are meant to be repeated, and
    // work out where a loop will leave the pointers before it starts, which costs a short loop too much.
    [[gnu::always_inline]] void Advance(int64_t rows) {
      PREHEAT_UNROLL
      for (const std::byte*& panel : panels) {
        panel += rows * kRowBytes;
        if (kByLane) asm volatile("" : "+r"(panel));
      }
    }

    // Copying or clearing a register would take a slot from the multiplications, so each row is loaded for itself.
    template <bool kInChunks>
    [[gnu::always_inline]] void Start(bool has_no_bias) {
      static constexpr T kZeros[kNr] = {};
      const T* zeros = kZeros;
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        Advance(0);
        if (kByLane && kInChunks) asm volatile("" : "+r"(zeros));
        PREHEAT_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          (kInChunks ? chunks : sums)[r][v] = Right(0, v);
          if (kInChunks) sums[r][v] = Isa::Load(zeros + v % 2 * kLanes);
        }
      }
      if (!kIsF16 && __builtin_expect(has_no_bias, 0)) Clear(sums);
    }

    // Adds kCount terms from `k` on. With kStartsChunk, the sums so far are first moved to `chunks`.
    template <int kCount, bool kStartsChunk = false>
    [[gnu::always_inline]] void AddTerms(Pointers rows, int64_t k, Prefetch& prefetch) {
      if (kStartsChunk) Add(sums, chunks);
      if constexpr (kByLane) {
        Vector right[kCount * kVectors];
        PREHEAT_UNROLL
        for (int i = 0; i < kAhead; ++i) LoadRight(i, right);
        Vector left[kRows];
        PREHEAT_UNROLL
        for (int r = 0; r < kRows; ++r) left[r] = Isa::Load(reinterpret_cast<const T*>(rows[r]) + k);
        AddLanes<kCount, kStartsChunk>(left, right, prefetch);
        Advance(kCount);
        asm("" : "+r"(prefetch.address));
      } else {
        if (kStartsChunk) Clear(sums);
        for (int i = 0; i < kCount; ++i) AddBroadcast(rows, k + i, prefetch);
      }
    }

    [[gnu::always_inline]] void AddBroadcast(Pointers rows, int64_t k, Prefetch& prefetch) {
      Advance(1);
      prefetch.Advance(1);
      Vector right[kVectors];
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) right[v] = Right(0, v);
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Vector left = Isa::Splat(reinterpret_cast<const T*>(rows[r])[k]);
        PREHEAT_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] = Isa::MultiplyAdd(left, right[v], sums[r][v]);
      }
    }

    // An in-order core must load each vector of weights about six multiplications before it is used.
    static constexpr int kAhead = (5 + kRows) / kRows;

    // Loads vector `i`, counted through all terms, if there is one.
    template <int kTotal>
    [[gnu::always_inline]] void LoadRight(int i, Vector (&right)[kTotal]) const {
      if (i < kTotal) right[i] = Right(1 + i / kVectors, i % kVectors);
    }

    template <int kCount, bool kFromZero, int kLane = 0>
    [[gnu::always_inline]] void AddLanes(const Vector (&left)[kRows], Vector (&right)[kCount * kVectors],
                                         Prefetch& prefetch) {
      constexpr int kTermsPerLine = kCount == 1 ? 1 : kCacheLineBytes / kRowBytes;
      if (kLane % kTermsPerLine == 0) prefetch.Advance(kTermsPerLine);
      PREHEAT_UNROLL
      for (int i = kLane * kVectors; i < (kLane + 1) * kVectors; ++i) {
        LoadRight(i + kAhead, right);
        PREHEAT_UNROLL
        for (int r = 0; r < kRows; ++r)
          Isa::template MultiplyByLane<kLane, !kFromZero>(right[i], left[r], sums[r][i % kVectors]);
      }
      if constexpr (kLane + 1 < kCount) AddLanes<kCount, false, kLane + 1>(left, right, prefetch);
    }
  };

  template <int kRows, int kVectors, bool kInChunks>
  [[gnu::always_inline]] static void MultiplyPanel(const GemmArgs& args, const Bounds<Isa>& bounds, Pointers pointers,
                                                   const std::byte* panel, int64_t column, Prefetch& prefetch) {
    Tile<kRows, kVectors> tile;
    PREHEAT_UNROLL
    for (int i = 0; i < tile.kPanels; ++i) tile.panels[i] = panel + i * args.panel_bytes;
    tile.template Start<kInChunks>(args.has_no_bias);
    const Output<T>& to = OutputOf<T>(args);
    if (!kByLane) PrefetchRows<kRows, kVectors * kLanes>(to.data + column, to.stride);
    if (to.addend != nullptr) PrefetchRows<kRows, kVectors * kLanes>(to.addend + column, to.addend_stride);
    const int64_t length = args.k;
    int64_t terms = 0;  // In the present chunk.
    for (int64_t segment = args.segments; segment > 0; --segment, pointers += args.pointer_rows) {
      if (IsPadding<kRows>(pointers, args.zeros)) {
        tile.Advance(length);
        continue;
      }
      int64_t k = 0;
      for (const int64_t whole = kByLane || kInChunks ? length & -kLanes : 0; k != whole;
           k += kLanes, terms += kLanes) {
        if (kInChunks && terms >= kChunk) {
          tile.template AddTerms<kLanes, true>(pointers, k, prefetch);
          terms = 0;
        } else {
          tile.template AddTerms<kLanes>(pointers, k, prefetch);
        }
      }
      terms += length - k;
      for (; k != length; ++k) tile.template AddTerms<1>(pointers, k, prefetch);
    }
    if (kInChunks) Add(tile.chunks, tile.sums);
    StoreTile<Isa>(tile.sums, kRows, kVectors > 2 ? kVectors * kLanes : args.n - column, to, bounds, 0, column);
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void Clear(Vector (&tile)[kRows][kVectors]) {
    PREHEAT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) tile[i / kVectors][i % kVectors] = Vector{};
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void Add(const Vector (&from)[kRows][kVectors], Vector (&to)[kRows][kVectors]) {
    PREHEAT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) to[i / kVectors][i % kVectors] += from[i / kVectors][i % kVectors];
  }

  template <int kRows>
  [[gnu::always_inline]] static bool IsPadding(Pointers pointers, const std::byte* zeros) {
    for (int r = 0; r < kRows; ++r) {
      if (__builtin_expect(pointers[r] != zeros, 1)) return false;
    }
    return true;
  }

  template <int kRows, int kCount>
  [[gnu::always_inline]] static void PrefetchRows(const T* row, int64_t stride) {
    asm("" : "+r"(row));  // Otherwise GCC keeps these addresses for the stores, in registers that the loop needs.
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r, row += stride) {
      PREHEAT_UNROLL
      for (int i = 0; i < kCount; i += kCacheLineBytes / sizeof(T)) __builtin_prefetch(row + i);
    }
  }
};

}  // namespace preheat
