// What the portable and the optimized Fourier transforms share.
#pragma once

#include <cmath>
#include <cstdint>

namespace preheat::fft {

inline constexpr int64_t kMaxRadix = 31;

// This replaces std::complex, whose multiplication is a slow library call in order to handle infinities.
struct Complex {
  double real;
  double imaginary;

  Complex operator+(Complex z) const { return {real + z.real, imaginary + z.imaginary}; }
  Complex operator-(Complex z) const { return {real - z.real, imaginary - z.imaginary}; }
  Complex operator*(Complex z) const {
    return {real * z.real - imaginary * z.imaginary, real * z.imaginary + imaginary * z.real};
  }
  Complex Conjugate() const { return {real, -imaginary}; }
};

// Returns exp(-2 pi i k / n) for k in [0, n). It is exact at the quarter turns.
inline Complex Root(int64_t k, int64_t n) {
  const double angle = 1.57079632679489661923 * static_cast<double>(4 * k % n) / static_cast<double>(n);
  Complex root{std::cos(angle), -std::sin(angle)};
  for (int64_t quarter = 4 * k / n; quarter > 0; --quarter) root = {root.imaginary, -root.real};
  return root;
}

// The length of the circular convolution into which Bluestein's method turns a transform of n points.
inline int64_t PaddedLength(int64_t n) {
  int64_t padded = 1;
  while (padded < 2 * n - 1) padded *= 2;
  return padded;
}

// Whether n has no prime factor above kMaxRadix.
inline bool IsSmooth(int64_t n) {
  for (int64_t factor = 2; factor <= kMaxRadix && n > 1; ++factor) {
    while (n % factor == 0) n /= factor;
  }
  return n == 1;
}

}  // namespace preheat::fft
