// The f32 GEMM, direct and indirect, for panels that are two vectors wide. It reads XNNPACK's layout.
#pragma once

#include "kernels/cpu/gemm/store_sums.h"

namespace preheat {

// The sums of kMr rows must fit in the registers, with three to spare.
template <typename Isa, int kMr>
class FloatGemmLoops {
 public:
  static void Multiply(const GemmArgs& args) { MultiplyAtMost<kMr>(args); }

 private:
  using Vector = typename Isa::Vector;
  static constexpr int64_t kLanes = Isa::kLanes;
  static constexpr int64_t kNr = 2 * kLanes;
  static constexpr int kCacheLineFloats = 16;

  template <int kRows>
  [[gnu::noinline]] static void MultiplyAtMost(const GemmArgs& args) {
    if constexpr (kRows > 1) {
      if (args.m < kRows) return MultiplyAtMost<kRows - 1>(args);
    }
    const float* rows[kRows];
    const float* const* pointers = args.pointers;
    if (pointers == nullptr) {
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) rows[r] = reinterpret_cast<const float*>(args.lhs + r * args.lhs_stride);
      pointers = rows;
    }
    const std::byte* panel = args.panels;
    uintptr_t prefetch = args.prefetch != 0 ? args.prefetch : reinterpret_cast<uintptr_t>(panel);
    int64_t column = 0;
    if constexpr (kRows <= 2) {
      // With so few sums each would wait for its last step, so several panels are taken at once.
      constexpr int kPanels = 4 / kRows;
      for (; args.n - column >= kPanels * kNr; column += kPanels * kNr, panel += kPanels * args.panel_bytes) {
        MultiplyPanel<kRows, 2 * kPanels>(args, pointers, panel, column, prefetch);
      }
    }
    for (; args.n - column > kLanes; column += kNr, panel += args.panel_bytes) {
      MultiplyPanel<kRows, 2>(args, pointers, panel, column, prefetch);
    }
    if (column < args.n) MultiplyPanel<kRows, 1>(args, pointers, panel, column, prefetch);
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void MultiplyPanel(const GemmArgs& args, const float* const* pointers,
                                                   const std::byte* panel, int64_t column, uintptr_t& prefetch) {
    const auto load = [&panel, stride = args.panel_bytes](int v) {
      return Isa::Load(reinterpret_cast<const float*>(panel + v / 2 * stride) + v % 2 * kLanes);
    };
    Vector sums[kRows][kVectors];
    PREHEAT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = args.has_no_bias ? Vector{} : load(i % kVectors);
    const FloatOutput& to = args.out;
    PrefetchRows<kRows, kVectors * kLanes>(to.data + column, to.stride);
    if (to.addend != nullptr) PrefetchRows<kRows, kVectors * kLanes>(to.addend + column, to.addend_stride);
    const int64_t length = args.k;
    const int64_t prefetch_step = args.prefetch_step;
    for (int64_t segment = 0; segment < args.segments; ++segment, pointers += kMr) {
      if (IsPadding<kRows>(pointers, args.zeros)) {
        panel += length * 2 * sizeof(Vector);
        continue;
      }
      for (int64_t k = 0; k < length; ++k) {
        panel += 2 * sizeof(Vector);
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
    StoreTile<Isa>(sums, kRows, args.n - column, to, 0, column);
  }

  template <int kRows>
  [[gnu::always_inline]] static bool IsPadding(const float* const* pointers, const float* zeros) {
    for (int r = 0; r < kRows; ++r) {
      if (__builtin_expect(pointers[r] != zeros, 1)) return false;
    }
    return true;
  }

  template <int kRows, int kFloats>
  [[gnu::always_inline]] static void PrefetchRows(const float* row, int64_t stride) {
    asm("" : "+r"(row));  // Otherwise GCC keeps these addresses for the stores, in registers that the loop needs.
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r, row += stride) {
      PREHEAT_UNROLL
      for (int i = 0; i < kFloats; i += kCacheLineFloats) __builtin_prefetch(row + i);
    }
  }
};

}  // namespace preheat
