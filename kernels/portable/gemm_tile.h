// The parts that the portable matmul and conv share: a GEMM tile, and the epilogue of bias, residual and activation.
#pragma once

#include <type_traits>

#include "kernels/common/elements.h"
#include "kernels/common/long_sum.h"
#include "kernels/common/wrapping.h"
#include "kernels/portable/unary.h"
#include "runtime/kernel.h"

namespace preheat {

inline constexpr int64_t kPortableTile = 16;

// The accumulators of one square tile of the result, and the current block of the right-hand matrix.
template <typename Working>
struct PortableGemmTile {
  // Loads a block of the right-hand matrix, with `k_count` rows and `columns` columns.
  void LoadRight(const Tensor& from, int64_t offset, int64_t k_count, int64_t k_stride, int64_t columns,
                 int64_t column_stride) {
    for (int64_t k = 0; k < k_count; ++k) LoadRun(from, offset + k * k_stride, column_stride, columns, right[k]);
  }

  // Multiplies `k_count` elements of a left-hand row by the loaded block, and adds that to a row of the tile.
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

// Checks the dtypes, the bias, the residual and the activation of a matmul or a conv.
Status CheckGemmOperands(const Call& call, const UnaryAttributes& activation, const TensorType& result);

// Applies bias, residual and activation to sums, and stores them. The residual has been broadcast to the result.
struct PortableEpilogue {
  // Stores at most kRunCapacity sums of one row, and overwrites them. The offsets are those of the row's column 0.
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
