// The loops that combine several runs, such as the pixels of a window, column by column.
#pragma once

#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/cpu/simd/load_as.h"
#include "kernels/cpu/simd/unroll.h"
#include "kernels/cpu/simd/vector_math.h"

namespace preheat {

template <typename Isa>
class ColumnLoops {
 public:
  using T = typename Isa::Element;

  static void Fold(FoldOp op, const FoldRegion& region, int64_t columns, float* to) {
    const auto* floats = static_cast<const float*>(region.first);
    if (op == FoldOp::kMinimum) return FoldAll<FoldOp::kMinimum>(floats, region, columns, to);
    if (op == FoldOp::kSumOfSquares) return FoldAll<FoldOp::kSumOfSquares, true>(floats, region, columns, to);
    if (op == FoldOp::kSum && region.centers != nullptr)
      return FoldAll<FoldOp::kSum, true>(floats, region, columns, to);
    WithFloats(region.dtype, region.first, [&](const auto* first) {
      op == FoldOp::kSum ? FoldAll<FoldOp::kSum>(first, region, columns, to)
                         : FoldAll<FoldOp::kMaximum>(first, region, columns, to);
    });
  }

  static void Maximum(const FoldRegion& region, int64_t columns, T* to) {
    FoldAll<FoldOp::kMaximum>(static_cast<const T*>(region.first), region, columns, to);
  }

 private:
  using V = typename Isa::Vector;
  using Math = VectorMath<Isa>;
  static constexpr int64_t kLanes = Isa::kLanes;

  template <FoldOp kOp, bool kCentered = false, typename From>
  [[gnu::noinline]] static void FoldAll(const From* first, const FoldRegion& region, int64_t columns, T* to) {
    int64_t column = 0;
    for (; Math::kIsArm64 && !kCentered && column + 8 * kLanes <= columns; column += 8 * kLanes) {
      FoldVectors<kOp, kCentered, 8>(first, region, column, kLanes, to);
    }
    for (; column + 4 * kLanes <= columns; column += 4 * kLanes) {
      FoldVectors<kOp, kCentered, 4>(first, region, column, kLanes, to);
    }
    for (; column < columns; column += kLanes)
      FoldVectors<kOp, kCentered, 1>(first, region, column, columns - column, to);
  }

  template <FoldOp kOp, bool kCentered, int kVectors, typename From>
  [[gnu::always_inline]] static void FoldVectors(const From* first, const FoldRegion& region, int64_t column,
                                                 int64_t columns, T* to) {
    constexpr bool kAdds = kOp == FoldOp::kSum || kOp == FoldOp::kSumOfSquares;
    V totals[kVectors];
    V centers[kVectors] = {};
    typename Math::Mask any_nan[kVectors] = {};
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      totals[v] = Math::Of(kAdds ? 0 : kOp == FoldOp::kMinimum ? Math::kInfinity : -Math::kInfinity);
      if constexpr (kCentered)
        centers[v] = region.centers != nullptr ? Isa::Load(region.centers + column + v * kLanes) : V{};
    }
    for (int64_t i = 0; i < region.counts[0]; ++i) {
      for (int64_t j = 0; j < region.counts[1]; ++j) {
        const From* line = first + column + i * region.strides[0] + j * region.strides[1];
        for (int64_t k = 0; k < region.counts[2]; ++k, line += region.strides[2]) {
          PREHEAT_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            const V x = LoadAs<Isa>(line + v * kLanes);
            if constexpr (kAdds) {
              const V deviation = kCentered ? x - centers[v] : x;
              totals[v] =
                  kOp == FoldOp::kSum ? totals[v] + deviation : Isa::MultiplyAdd(deviation, deviation, totals[v]);
            } else {
              totals[v] = kOp == FoldOp::kMinimum ? Isa::Min(x, totals[v]) : Isa::Max(x, totals[v]);
              if (!Math::kIsArm64) any_nan[v] |= Math::IsNan(x);
            }
          }
        }
      }
    }
    if (kAdds && region.divisor != 1) {
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) totals[v] /= Math::Of(region.divisor);
    }
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const V result = any_nan[v] != 0 ? Math::Of(__builtin_nanf("")) : totals[v];
      T* out = to + column + v * kLanes;
      columns >= kLanes ? Isa::Store(out, result) : Isa::StoreFirst(out, result, columns);
    }
  }
};

}  // namespace preheat
