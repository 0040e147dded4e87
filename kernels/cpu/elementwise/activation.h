#pragma once

#include "kernels/cpu/gemm/gemm_args.h"
#include "kernels/portable/unary.h"

namespace preheat {

// Applies a checked operation. `to` may be `from`, which is read up to kOverreadBytes too far.
void ApplyActivation(const UnaryAttributes& activation, const float* from, int64_t count, float* to);

inline void ApplyActivation(const UnaryAttributes& activation, float* values, int64_t count) {
  ApplyActivation(activation, values, count, values);
}

// An activation as the bounds that a microkernel applies, and what is left to do afterwards.
struct SplitActivation {
  explicit SplitActivation(const UnaryAttributes& activation);

  // Applies `rest` to a block of results.
  void Finish(const FloatOutput& to, int64_t rows, int64_t columns) const;

  FloatOutput bounds;
  UnaryAttributes rest;
};

}  // namespace preheat
