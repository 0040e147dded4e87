#include "kernels/portable/resize_axis.h"

namespace preheat {

template <typename Real>
ResizeAxis<Real>::ResizeAxis(const ResizeAttributes& resize, int64_t input_size, int64_t result_size, double scale)
    : mode_(resize.mode),
      align_corners_(resize.align_corners != 0),
      antialias_(resize.antialias != 0),
      strict_scale_(resize.strict_scales != 0),
      input_size_(input_size),
      result_size_(result_size) {
  if (align_corners_ && (mode_ == ResizeMode::kLinear || mode_ == ResizeMode::kCubic)) {
    step_ = result_size > 1 ? static_cast<Real>(input_size - 1) / static_cast<Real>(result_size - 1) : 0;
  } else {
    step_ = scale != 0 ? static_cast<Real>(1 / scale) : static_cast<Real>(input_size) / static_cast<Real>(result_size);
  }
}

// Rounds a position down, and clamps it to [0, last].
template <typename Real>
int64_t ResizeAxis<Real>::Clamp(Real position, int64_t last) const {
  return std::min(static_cast<int64_t>(std::clamp<Real>(position, 0, kMaxBytes)), last);
}

template <typename Real>
int64_t ResizeAxis<Real>::Nearest(int64_t position) const {
  const auto at = static_cast<Real>(position);
  if (mode_ == ResizeMode::kNearestExact) return Clamp((at + Real{0.5}) * step_, input_size_ - 1);
  if (!strict_scale_ && result_size_ == input_size_) return position;
  if (!strict_scale_ && result_size_ == 2 * input_size_) return position / 2;
  return Clamp(at * step_, input_size_ - 1);
}

template <typename Real>
Real ResizeAxis<Real>::Filter(Real distance) const {
  if (mode_ == ResizeMode::kCubic) return CubicWeight<Real>(distance, antialias_ ? -0.5 : -0.75);
  return std::max<Real>(1 - std::abs(distance), 0);
}

template <typename Real>
typename ResizeAxis<Real>::Taps ResizeAxis<Real>::TapsAt(int64_t position) const {
  constexpr Real kHalf = 0.5;
  const auto at = static_cast<Real>(position);
  const Real reach = mode_ == ResizeMode::kCubic ? 2 : 1;
  const bool honours_scale = mode_ == ResizeMode::kCubic && !antialias_ && fixed_point_one_ == 0;
  if (result_size_ == input_size_ && !honours_scale) return {position, 1, at, 1};

  if (antialias_) {
    const Real middle = step_ * (at + kHalf);
    const Real support = reach * std::max<Real>(step_, 1);
    Taps taps{Clamp(middle - support + kHalf, input_size_), 0, middle - kHalf, 1};
    taps.count = Clamp(middle + support + kHalf, input_size_) - taps.first;
    Real total = 0;
    for (int64_t i = 0; i < taps.count; ++i) total += ExactWeight(taps, taps.first + i);
    if (total != 0) taps.total = total;
    return taps;
  }
  Real center = align_corners_ ? step_ * at : step_ * (at + kHalf) - kHalf;
  center = std::clamp<Real>(center, mode_ == ResizeMode::kCubic ? -1 : 0, static_cast<Real>(input_size_));
  const int64_t first = Clamp(std::floor(center) - reach + 1, input_size_ - 1);
  return {first, Clamp(std::floor(center) + reach, input_size_ - 1) - first + 1, center, 1};
}

template <typename Real>
Real ResizeAxis<Real>::ExactWeight(const Taps& taps, int64_t input_position) const {
  const Real distance = static_cast<Real>(input_position) - taps.center;
  if (antialias_) return Filter(distance / std::max<Real>(step_, 1)) / taps.total;
  // The edge pixels are repeated beyond the image, so they also get the weights of up to three positions outside it.
  Real weight = Filter(distance);
  for (int beyond = 1; beyond <= 3; ++beyond) {
    if (input_position == 0) weight += Filter(distance - static_cast<Real>(beyond));
    if (input_position == input_size_ - 1) weight += Filter(distance + static_cast<Real>(beyond));
  }
  return weight;
}

template <typename Real>
Real ResizeAxis<Real>::Weight(const Taps& taps, int64_t input_position) const {
  const Real weight = ExactWeight(taps, input_position);
  return fixed_point_one_ == 0 ? weight : std::round(weight * fixed_point_one_) / fixed_point_one_;
}

template <typename Real>
void ResizeAxis<Real>::UseFixedPoint() {
  fixed_point_one_ = 1;
  Real largest = 0;
  for (int64_t position = 0; position < result_size_; ++position) {
    const Taps taps = TapsAt(position);
    for (int64_t i = 0; i < taps.count; ++i) largest = std::max(largest, ExactWeight(taps, taps.first + i));
  }
  while (fixed_point_one_ < 0x1p22 && std::round(largest * fixed_point_one_ * 2) < 0x1p15) fixed_point_one_ *= 2;
}

template class ResizeAxis<float>;
template class ResizeAxis<double>;

}  // namespace preheat
