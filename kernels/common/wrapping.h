// Arithmetic for the working types, in which integers wrap around instead of overflowing.
#pragma once

#include <cstdint>
#include <type_traits>

namespace preheat {

template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T>
constexpr T WrappingAdd(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}
template <typename T>
constexpr T WrappingSubtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}
template <typename T>
constexpr T WrappingMultiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}
template <typename T>
constexpr T MultiplyAdd(T a, T b, T sum) {
  return WrappingAdd(sum, WrappingMultiply(a, b));
}

}  // namespace preheat
