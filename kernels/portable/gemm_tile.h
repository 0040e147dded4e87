// What matmul and conv share: sums of products a tile at a time, and the bias, residual and activation that follow.
#pragma once

#include <type_traits>

#include "kernels/common/elements.h"
#include "kernels/common/long_sum.h"
#include "kernels/common/wrapping.h"
#include "kernels/portable/unary.h"
#include "runtime/kernel.h"

namespace preheat {

inline constexpr int64_t kPortableTile = 16;

// A square of sums, and the block of the right-hand matrix that is being added into them.
template <typename Working>
struct PortableGemmTile {
  // Loads `k_count` rows of `columns` elements.
  void LoadRight(const Tensor& from, int64_t offset, int64_t k_count, int64_t k_stride, int64_t columns,
                 int64_t column_stride) {
    for (int64_t k = 0; k < k_count; ++k) LoadRun(from, offset + k * k_stride, column_stride, columns, right[k]);
  }

  // Adds the product of a run of the left-hand matrix and the loaded block. Summing each block apart first keeps long
  // sums accurate.
  void AddRow(int64_t row, const Tensor& from, int64_t offset, int64_t k_count, int64_t k_stride) {
    Working left[kPortableTile];
    Working partial[kPortableTile] = {};
    LoadRun(from, offset, k_stride, k_count, left);
    for (int64_t k = 0; k < k_count; ++k) {
      for (int64_t n = 0; n < kPortableTile; ++n) partial[n] = MultiplyAdd(left[k], right[k][n], partial[n]);
    }
    for (int64_t n = 0; n < kPortableTile; ++n) Row(row)[n] = WrappingAdd(Row(row)[n], partial[n]);
  }

  Working* Row(int64_t row) { return sums.parts + row * kPortableTile; }

  Working right[kPortableTile][kPortableTile] = {};
  LongSums<Working, kPortableTile * kPortableTile> sums;  // Each block of the right-hand matrix is one term.
};

// Checks what both kernels ask of their operands' dtypes, the bias (input 2), the residual (input 3) and the
// activation.
Status CheckGemmOperands(const Call& call, const UnaryAttributes& activation, const TensorType& result);

// Finishes runs of sums along the last axis of `result`. The residual is broadcast to the result's shape.
struct PortableEpilogue {
  // The offsets are those of the row's column 0. At most kRunCapacity sums, which are overwritten.
  template <typename Working>
  void Store(Working* sums, int64_t first_column, int64_t count, int64_t result_offset, int64_t residual_offset) const {
    Add(bias, 0, first_column, count, sums);
    Add(residual, residual_offset, first_column, count, sums);
    if constexpr (std::is_floating_point_v<Working>) {
      if (activation.op != UnaryOp::kIdentity) ApplyUnary(activation, sums, count);
    }
    StoreRun(sums, count, result, result_offset + first_column * result.stride(-1), result.stride(-1));
  }

  template <typename Working>
  static void Add(const Tensor& from, int64_t offset, int64_t first_column, int64_t count, Working* sums) {
    if (!from.present()) return;
    Working run[kRunCapacity];
    LoadRun(from, offset + first_column * from.stride(-1), from.stride(-1), count, run);
    for (int64_t n = 0; n < count; ++n) sums[n] = WrappingAdd(sums[n], run[n]);
  }

  const Tensor& result;
  const Tensor& bias;
  const Tensor& residual;
  UnaryAttributes activation;
};

}  // namespace preheat
