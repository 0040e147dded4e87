// The inner loops of the Fourier transform. They work on points, each of which is a vector of real parts and then one
// of imaginary parts, so that every lane belongs to a transform of its own.
#pragma once

#include <cstdint>

namespace preheat {

struct ComplexFloat {
  float real;
  float imaginary;
};

struct FourierLoops {
  int64_t lanes;
  // The forward transform of `size` points, for which fft::IsSmooth must hold. roots[k] is
  // exp(-2 pi i k / size). It overwrites both arrays, and returns the one that holds the result.
  float* (*transform)(const ComplexFloat* roots, int64_t size, float* points, float* spare);
  // Multiplies point k, or its conjugate, by factors[k].
  void (*multiply)(float* points, int64_t count, bool conjugates, const ComplexFloat* factors);
  // Multiplies each lane of point k by the k-th power of that lane's number.
  void (*multiply_by_powers)(float* points, int64_t count, const double* real, const double* imaginary);
  // Multiplies the real and the imaginary parts by a number each, and turns -0 into 0.
  void (*scale)(float* points, int64_t count, float real, float imaginary);
  // Turns the transform of n reals that were packed into n / 2 points, with its first point repeated at the end, into
  // the first n / 2 + 1 points of their own transform, times 2 * factor. roots[k] is exp(-2 pi i k / n). On the
  // conjugates of such points, it gives the conjugates of what they were made from.
  void (*untangle)(float* points, int64_t half, const ComplexFloat* roots, float factor);

  static const FourierLoops kBaseline, kAvx2, kAvx512;
};

}  // namespace preheat
