// Keeps long floating-point sums accurate. A plain sum of n terms can be off by n roundings, which reaches 0.1% for a
// quarter of a million floats. So a kernel adds a few dozen terms into a partial sum, and then calls Carry.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/common/ordering.h"

namespace preheat {

// How many additions a partial sum takes between two calls of Carry.
inline constexpr int kTermsPerCarry = 64;

// Adds `part` to `total`, and leaves the rounding error of that addition in `part` (Knuth's two-sum). The whole sum is
// always total + part. Integers need no such care, and are left alone.
template <typename T>
void Carry(T& total, T& part) {
  if constexpr (std::is_floating_point_v<T>) {
    const T sum = total + part;
    const T taken = sum - total;
    const T error = (total - (sum - taken)) + (part - taken);
    total = sum;
    part = IsNan(error) ? 0 : error;  // The error is NaN once the sum is infinite.
  }
}

// Up to kCount sums that grow in step. Add to `parts`, call EndTerm after each term, and read `parts` after Finish.
template <typename T, int64_t kCount>
struct LongSums {
  void EndTerm() {
    if (++terms % kTermsPerCarry != 0) return;
    if (terms == kTermsPerCarry) std::fill_n(totals, kCount, 0);
    for (int64_t i = 0; i < kCount; ++i) Carry(totals[i], parts[i]);
  }
  void Finish() {
    for (int64_t i = 0; terms >= kTermsPerCarry && i < kCount; ++i) parts[i] += totals[i];
  }

  T parts[kCount] = {};
  T totals[kCount];  // Unset until the first carry, so that short sums do not pay for it.
  int64_t terms = 0;
};

}  // namespace preheat
