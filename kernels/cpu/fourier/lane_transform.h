#pragma once

#include "kernels/cpu/fourier/fourier_loops.h"

namespace preheat {

// Writes exp(-2 pi i k / n) for each k in [0, count).
void FillRoots(int64_t n, int64_t count, ComplexFloat* roots);

// The forward transform of one length, in every lane of some points. A length with a large prime factor becomes a
// circular convolution (Bluestein's method).
class LaneTransform {
 public:
  // The tables take 3 * fft::PaddedLength(length) numbers. Here and in Apply, `points` and `spare` must each have room
  // for fft::PaddedLength(length) points, and are overwritten.
  LaneTransform(int64_t length, ComplexFloat* tables, float* points, float* spare);

  // Returns whichever of the two arrays holds the result.
  float* Apply(float* points, float* spare) const;

 private:
  const FourierLoops& loops_;
  int64_t length_;
  int64_t size_;  // The length of the Stockham transforms, which Bluestein's method pads.
  ComplexFloat* roots_;
  ComplexFloat* chirp_;
  ComplexFloat* filter_;
};

}  // namespace preheat
