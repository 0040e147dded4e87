#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Plans store these numbers, so add new ones only at the end.
enum class FourierForm : int64_t {
  kFull,      // Transforms n points into n points.
  kToHalf,    // Transforms n points, and keeps the first n / 2 + 1.
  kFromHalf,  // Transforms the first half of a Hermitian sequence into `length` real points.
};

// What the results are divided by, numbered as in PyTorch.
enum class FourierScale : int64_t { kOne, kRootOfLength, kLength };

struct FourierAttributes {
  int64_t axis;
  int64_t inverse;
  FourierForm form;
  FourierScale scale;
  int64_t length;  // Only for kFromHalf.
};

#define PREHEAT_FOURIER_FIELDS "axis inverse:b form:full|to_half|from_half scale:one|root|length length"

// The discrete Fourier transform along an axis, from floats (real, optional imaginary) to (real, imaginary), or to the
// real part alone for kFromHalf. It is computed in f64, in O(n log n) for every length.
extern const Kernel kFourier;

// What the results of a transform of `length` points are multiplied by.
double FourierFactor(FourierScale scale, int64_t length);

}  // namespace preheat
