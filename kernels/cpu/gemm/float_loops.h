#pragma once

#include "kernels/cpu/gemm/microkernels.h"

// For loops over registers, which must leave no index behind.
#define PREHEAT_UNROLL _Pragma("GCC unroll 32")

namespace preheat {

inline constexpr int kCacheLineFloats = 16;

// Sends `rows` x `columns` sums from memory to their place in the destination.
template <typename Isa>
[[gnu::noinline]] void DeliverAt(const float* sums, int64_t stride, int64_t rows, int64_t columns,
                                 const FloatOutput& to, int64_t first_row, int64_t first_column) {
  using Vector = typename Isa::Vector;
  const Vector low = Isa::Splat(to.low);
  const Vector high = Isa::Splat(to.high);
  for (int64_t row = first_row; row < first_row + rows; ++row, sums += stride) {
    const float* addend = to.addend != nullptr ? to.addend + row * to.addend_stride + first_column : nullptr;
    float* out = to.out + row * to.out_stride + first_column;
    for (int64_t i = 0; i < columns; i += Isa::kLanes) {
      Vector sum = Isa::Load(sums + i);
      if (addend != nullptr) sum += Isa::Load(addend + i);
      sum = Isa::Clamp(sum, low, high);
      columns - i >= Isa::kLanes ? Isa::Store(out + i, sum) : Isa::StoreFirst(out + i, sum, columns - i);
    }
  }
}

// The same from registers, of which only the first `rows` and `columns` count.
template <typename Isa, int kRows, int kVectors>
[[gnu::always_inline]] inline void DeliverTile(typename Isa::Vector (&sums)[kRows][kVectors], int64_t rows,
                                               int64_t columns, const FloatOutput& to, int64_t first_row,
                                               int64_t first_column) {
  constexpr int kWidth = kVectors * Isa::kLanes;
  if (__builtin_expect(rows < kRows || columns <= kWidth - Isa::kLanes, 0)) {
    float spilled[kRows * kWidth];
    PREHEAT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) Isa::Store(spilled + i * Isa::kLanes, sums[i / kVectors][i % kVectors]);
    return DeliverAt<Isa>(spilled, kWidth, rows < kRows ? rows : kRows, columns < kWidth ? columns : kWidth, to,
                          first_row, first_column);
  }
  if (to.addend != nullptr) {
    const float* addend = to.addend + first_row * to.addend_stride + first_column;
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r, addend += to.addend_stride) {
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] += Isa::Load(addend + v * Isa::kLanes);
    }
  }
  const auto low = Isa::Splat(to.low);
  const auto high = Isa::Splat(to.high);
  const int64_t stride = to.out_stride;
  const auto store_rows = [&](auto store_last) __attribute__((always_inline)) {
    float* out = to.out + first_row * stride + first_column;
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r, out += stride) {
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors - 1; ++v) Isa::Store(out + v * Isa::kLanes, Isa::Clamp(sums[r][v], low, high));
      store_last(out + kWidth - Isa::kLanes, Isa::Clamp(sums[r][kVectors - 1], low, high));
    }
  };
  using Vector = typename Isa::Vector;
  if (columns >= kWidth) return store_rows([](float* out, Vector x) { Isa::Store(out, x); });
  store_rows([count = columns - (kWidth - Isa::kLanes)](float* out, Vector x) { Isa::StoreFirst(out, x, count); });
}

template <typename Isa>
class GemmLoops {
 public:
  static void Multiply(const Strip& strip) { MultiplyAtMost<Isa::kTileRows>(strip); }

  static void Deliver(const float* sums, int64_t stride, int64_t rows, int64_t columns, const FloatOutput& to) {
    DeliverAt<Isa>(sums, stride, rows, columns, to, 0, 0);
  }

  static void DotRows(const float* vector, const float* matrix, int64_t stride, int64_t rows, int64_t columns,
                      float* out) {
    for (int64_t row = 0; row < rows; ++row, matrix += stride) {
      Vector sums = Isa::Splat(0);
      int64_t i = 0;
      for (; i + kLanes <= columns; i += kLanes) {
        sums = Isa::MultiplyAdd(Isa::Load(vector + i), Isa::Load(matrix + i), sums);
      }
      float sum = Isa::Sum(sums);
      for (; i < columns; ++i) sum += vector[i] * matrix[i];
      out[row] = sum;
    }
  }

  static void AddRows(const float* vector, const float* matrix, int64_t stride, int64_t rows, int64_t columns,
                      float* sums) {
    int64_t i = 0;
    for (; i + 4 * kLanes <= columns; i += 4 * kLanes) AddVectors<4>(vector, matrix + i, stride, rows, sums + i);
    for (; i < columns; i += kLanes) AddVectors<1>(vector, matrix + i, stride, rows, sums + i);
  }

 private:
  using Vector = typename Isa::Vector;
  static constexpr int64_t kLanes = Isa::kLanes;
  static constexpr int64_t kPanelWidth = 2 * kLanes;

  template <int kRows>
  [[gnu::noinline]] static void MultiplyAtMost(const Strip& strip) {
    if constexpr (kRows > 1) {
      if (strip.rows < kRows) return MultiplyAtMost<kRows - 1>(strip);
    }
    const float* rows[kRows];
    const float* const* pointers = strip.pointers;
    if (pointers == nullptr) {
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) rows[r] = strip.left + r * strip.left_stride;
      pointers = rows;
    }
    const float* panel = strip.panels;
    uintptr_t prefetch = strip.prefetch != 0 ? strip.prefetch : reinterpret_cast<uintptr_t>(panel);
    int64_t column = 0;
    if constexpr (kRows <= 2) {
      // Several panels at once, since so few sums would each wait for their last step.
      constexpr int kPanels = 4 / kRows;
      for (; strip.columns - column >= kPanels * kPanelWidth; column += kPanels * kPanelWidth) {
        MultiplyPanel<kRows, 2 * kPanels>(strip, pointers, panel, column, prefetch);
        panel += kPanels * strip.panel_stride;
      }
    }
    for (; strip.columns - column > kLanes; column += kPanelWidth, panel += strip.panel_stride) {
      MultiplyPanel<kRows, 2>(strip, pointers, panel, column, prefetch);
    }
    if (column < strip.columns) MultiplyPanel<kRows, 1>(strip, pointers, panel, column, prefetch);
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void MultiplyPanel(const Strip& strip, const float* const* pointers, const float* panel,
                                                   int64_t column, uintptr_t& prefetch) {
    const auto load = [&panel, stride = strip.panel_stride](int v) {
      return Isa::Load(panel + v / 2 * stride + v % 2 * kLanes);
    };
    Vector sums[kRows][kVectors];
    PREHEAT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = load(i % kVectors);
    const FloatOutput& to = strip.to;
    PrefetchRows<kRows, kVectors * kLanes>(to.out + column, to.out_stride);
    if (to.addend != nullptr) PrefetchRows<kRows, kVectors * kLanes>(to.addend + column, to.addend_stride);
    const int64_t depth = strip.depth;
    const int64_t prefetch_step = strip.prefetch_step;
    for (int64_t piece = 0; piece < strip.pieces; ++piece, pointers += Isa::kTileRows) {
      if (IsPadding<kRows>(pointers, strip.padding)) {
        panel += depth * kPanelWidth;
        continue;
      }
      for (int64_t k = 0; k < depth; ++k) {
        panel += kPanelWidth;
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
        prefetch += prefetch_step;
        Vector right[kVectors];
        PREHEAT_UNROLL
        for (int v = 0; v < kVectors; ++v) right[v] = load(v);
        PREHEAT_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const Vector left = Isa::Splat(pointers[r][k]);
          PREHEAT_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[r][v] = Isa::MultiplyAdd(left, right[v], sums[r][v]);
        }
      }
    }
    DeliverTile<Isa>(sums, kRows, strip.columns - column, to, 0, column);
  }

  template <int kRows>
  [[gnu::always_inline]] static bool IsPadding(const float* const* pointers, const float* padding) {
    for (int r = 0; r < kRows; ++r) {
      if (__builtin_expect(pointers[r] != padding, 1)) return false;
    }
    return true;
  }

  template <int kRows, int kFloats>
  [[gnu::always_inline]] static void PrefetchRows(const float* row, int64_t stride) {
    asm("" : "+r"(row));  // Or GCC keeps these addresses for the stores, in registers that the loop needs.
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r, row += stride) {
      PREHEAT_UNROLL
      for (int i = 0; i < kFloats; i += kCacheLineFloats) __builtin_prefetch(row + i);
    }
  }

  template <int kVectors>
  static void AddVectors(const float* vector, const float* matrix, int64_t stride, int64_t rows, float* out) {
    Vector sums[kVectors];
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = Isa::Load(out + v * kLanes);
    for (int64_t row = 0; row < rows; ++row, matrix += stride) {
      const Vector weight = Isa::Splat(vector[row]);
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] = Isa::MultiplyAdd(weight, Isa::Load(matrix + v * kLanes), sums[v]);
    }
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; ++v) Isa::Store(out + v * kLanes, sums[v]);
  }
};

}  // namespace preheat
