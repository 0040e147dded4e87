#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Stored in Plans: append only.
enum class FourierForm : int64_t {
  kFull,      // n points to n points.
  kToHalf,    // n points to the first n / 2 + 1.
  kFromHalf,  // The first points of a Hermitian sequence to the `length` real ones of its transform.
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

// The discrete Fourier transform along an axis, from floats (real, optional imaginary) to (real, imaginary), or to the
// real part alone for kFromHalf. It is computed in f64, in O(n log n) for every length.
extern const Kernel kFourier;

}  // namespace preheat
