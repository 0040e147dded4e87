#pragma once

#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/portable/unary.h"

namespace preheat {

// Applies a checked operation. The rows are read up to kOverreadBytes too far.
void ApplyActivation(const UnaryAttributes& activation, const MappedRows<float>& rows);
// The same in place, for the results of a conv or a GEMM.
void ApplyFusedActivation(const UnaryAttributes& activation, const MappedRows<float>& rows);
void ApplyFusedActivation(const UnaryAttributes& activation, const MappedRows<Float16>& rows);

// Makes one long row of rows that follow each other in memory.
template <typename T>
MappedRows<T> Joined(const MappedRows<T>& rows) {
  const bool is_dense = rows.from_stride == rows.columns && rows.to_stride == rows.columns;
  return is_dense ? MappedRows<T>{rows.from, 0, rows.to, 0, 1, rows.rows * rows.columns} : rows;
}

// An activation as the bounds that a microkernel applies, and what is left to do afterwards.
struct SplitActivation {
  explicit SplitActivation(const UnaryAttributes& activation);

  // An output at `data` with these bounds. Those beyond the range of f16 are left out for it, so that none overflows.
  template <typename T>
  Output<T> Into(T* data, int64_t stride) const {
    const auto fit = [](float bound) {
      return std::is_same_v<T, float> || std::fabs(bound) <= Float16::kLargest ? bound : bound * INFINITY;
    };
    return {data, stride, nullptr, 0, fit(bounds.min), fit(bounds.max)};
  }

  // Applies `rest` to a block of results.
  template <typename T>
  void Finish(const Output<T>& to, int64_t rows, int64_t columns) const {
    if (rest.op == UnaryOp::kIdentity) return;
    ApplyFusedActivation(rest, Joined<T>({to.data, to.stride, to.data, to.stride, rows, columns}));
  }

  FloatOutput bounds;
  UnaryAttributes rest;
};

}  // namespace preheat
