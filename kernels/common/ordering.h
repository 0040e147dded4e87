// How elements compare, for the kernels that pick or sort them.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "runtime/dtype.h"

namespace preheat {

template <typename T>
bool IsNan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

// Minimum and Maximum give NaN if either operand is NaN.
template <typename T>
T Minimum(T a, T b) {
  return b < a || IsNan(b) ? b : a;
}
template <typename T>
T Maximum(T a, T b) {
  return a < b || IsNan(b) ? b : a;
}

// Flips the top bit of u64 values that were loaded as int64_t, so that they compare correctly. A second call undoes it.
template <typename T>
void FlipIfUnsigned(DType dtype, T* values, int64_t count) {
  if constexpr (std::is_integral_v<T>) {
    if (dtype != DType::kU64) return;
    for (int64_t i = 0; i < count; ++i) values[i] ^= std::numeric_limits<T>::min();
  }
}

}  // namespace preheat
