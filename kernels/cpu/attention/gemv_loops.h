// Products of a vector and a matrix that is used too few times to be worth packing.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd/unroll.h"

namespace preheat {

template <typename Isa>
class GemvLoops {
 public:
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

  template <int kVectors>
  static void AddVectors(const float* vector, const float* matrix, int64_t stride, int64_t rows, float* out) {
    Vector sums[kVectors] = {};  // Starting from zero keeps the rounding error small when `out` is a long sum.
    for (int64_t row = 0; row < rows; ++row, matrix += stride) {
      const Vector weight = Isa::Splat(vector[row]);
      PREHEAT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] = Isa::MultiplyAdd(weight, Isa::Load(matrix + v * kLanes), sums[v]);
    }
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; ++v) Isa::Store(out + v * kLanes, Isa::Load(out + v * kLanes) + sums[v]);
  }
};

}  // namespace preheat
