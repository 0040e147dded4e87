// Which input positions a resize reads along one axis, and with what weights.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/portable/resize.h"

namespace preheat {

// Keys' cubic convolution kernel. PyTorch's sharpness is -0.75, or -0.5 when antialiasing.
template <typename Real>
Real CubicWeight(Real distance, Real sharpness = -0.75) {
  const Real x = std::abs(distance);
  if (x >= 2) return 0;
  return x <= 1 ? ((sharpness + 2) * x - (sharpness + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * sharpness;
}

// Positions are computed in `Real`, since their rounding shows in the result. PyTorch uses double for f64 and for
// blending u8, and otherwise float.
template <typename Real>
class ResizeAxis {
 public:
  // The input positions [first, first + count) that one result position reads. All of them lie in the input.
  struct Taps {
    int64_t first;
    int64_t count;
    Real center;  // The sampling position in the input.
    Real total;   // The sum of the weights before they are normalized.
  };

  // `scale` is this axis's scale attribute. InferResize must have passed.
  ResizeAxis(const ResizeAttributes& resize, int64_t input_size, int64_t result_size, double scale);

  // Returns the input position that the nearest modes copy.
  int64_t Nearest(int64_t position) const;

  // The linear and cubic modes sum the input positions of TapsAt, each times its Weight.
  Taps TapsAt(int64_t position) const;
  Real Weight(const Taps& taps, int64_t input_position) const;

  // Makes Weight round its results as PyTorch's 16-bit fixed-point arithmetic for u8 images does.
  void UseFixedPoint();

 private:
  int64_t Clamp(Real position, int64_t last) const;
  Real Filter(Real distance) const;
  Real ExactWeight(const Taps& taps, int64_t input_position) const;

  ResizeMode mode_;
  bool align_corners_;
  bool antialias_;
  bool strict_scale_;
  int64_t input_size_;
  int64_t result_size_;
  Real step_;                 // The distance in the input between two neighbouring result positions.
  Real fixed_point_one_ = 0;  // 0 if weights are not rounded.
};

}  // namespace preheat
