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

// NaN wins in both.
template <typename T>
T Minimum(T a, T b) {
  return b < a || IsNan(b) ? b : a;
}
template <typename T>
T Maximum(T a, T b) {
  return a < b || IsNan(b) ? b : a;
}

// A u64 is loaded as an int64_t, and compares rightly once its top bit is flipped. A second flip restores it.
template <typename T>
void FlipIfUnsigned(DType dtype, T* values, int64_t count) {
  if constexpr (std::is_integral_v<T>) {
    if (dtype != DType::kU64) return;
    for (int64_t i = 0; i < count; ++i) values[i] ^= std::numeric_limits<T>::min();
  }
}

}  // namespace preheat
