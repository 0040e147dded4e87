#pragma once

#include "kernels/xnnpack/microkernels/microkernels.h"

// For loops over registers, which must leave no index behind.
#define PREHEAT_UNROLL _Pragma("GCC unroll 32")

namespace preheat {

// Finishes vectors of sums. A copy of the Destination, which stores could otherwise be taken to change.
template <typename Isa>
class Sink {
 public:
  using Vector = typename Isa::Vector;

  explicit Sink(const Destination& to) : to_(to), low_(Isa::Splat(to.low)), high_(Isa::Splat(to.high)) {}

  // Lanes from `count` on are dropped.
  [[gnu::always_inline]] void Put(int64_t row, int64_t column, Vector sum, int64_t count) const {
    if (to_.addend != nullptr) sum += Isa::Load(to_.addend + row * to_.addend_stride + column);
    sum = Isa::Clamp(sum, low_, high_);
    float* out = to_.out + row * to_.out_stride + column;
    __builtin_expect(count >= Isa::kLanes, 1) ? Isa::Store(out, sum) : Isa::StoreFirst(out, sum, count);
  }

 private:
  Destination to_;
  Vector low_;
  Vector high_;
};

template <typename Isa>
class GemmLoops {
 public:
  static void Multiply(const Strip& strip) { MultiplyAtMost<Isa::kTileRows>(strip); }

  static void Deliver(const float* sums, int64_t stride, int64_t rows, int64_t columns, const Destination& to) {
    const Sink<Isa> sink(to);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; column += kLanes) {
        sink.Put(row, column, Isa::Load(sums + row * stride + column), columns - column);
      }
    }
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
  static void MultiplyAtMost(const Strip& strip) {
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
    for (; strip.columns - column > kLanes; column += kPanelWidth, panel += strip.panel_stride) {
      MultiplyPanel<kRows, 2>(strip, pointers, panel, column, prefetch);
    }
    if (column < strip.columns) MultiplyPanel<kRows, 1>(strip, pointers, panel, column, prefetch);
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void MultiplyPanel(const Strip& strip, const float* const* pointers, const float* panel,
                                                   int64_t column, uintptr_t& prefetch) {
    Vector sums[kRows][kVectors];
    PREHEAT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = Isa::Load(panel + i % kVectors * kLanes);
    const int64_t depth = strip.depth;
    const int64_t prefetch_step = strip.prefetch_step;
    for (int64_t piece = 0; piece < strip.pieces; ++piece, pointers += Isa::kTileRows) {
      for (int64_t k = 0; k < depth; ++k) {
        panel += kPanelWidth;
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
        prefetch += prefetch_step;
        Vector right[kVectors];
        PREHEAT_UNROLL
        for (int v = 0; v < kVectors; ++v) right[v] = Isa::Load(panel + v * kLanes);
        PREHEAT_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const Vector left = Isa::Splat(pointers[r][k]);
          PREHEAT_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[r][v] = Isa::MultiplyAdd(left, right[v], sums[r][v]);
        }
      }
    }
    const Sink<Isa> sink(strip.to);
    const int64_t last_count = strip.columns - column - (kVectors - 1) * kLanes;
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v)
        sink.Put(r, column + v * kLanes, sums[r][v], v + 1 < kVectors ? kLanes : last_count);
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
