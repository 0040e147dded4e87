#include "kernels/cpu/fourier/lane_transform.h"

#include <algorithm>

#include "kernels/common/fourier_math.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

ComplexFloat Rounded(fft::Complex z) { return {static_cast<float>(z.real), static_cast<float>(z.imaginary)}; }

}  // namespace

// Tables are made at every call, so they come from products in f64 and not from sines. Four chains run side by side.
void FillRoots(int64_t n, int64_t count, ComplexFloat* roots) {
  const fft::Complex first = fft::Root(1 % n, n);
  const fft::Complex second = first * first;
  const fft::Complex step = second * second;
  fft::Complex chains[] = {{1, 0}, first, second, first * second};
  for (int64_t k = 0; k < count; ++k) {
    fft::Complex& chain = chains[k & 3];
    roots[k] = Rounded(chain);
    chain = chain * step;
  }
}

LaneTransform::LaneTransform(int64_t length, ComplexFloat* tables, float* points, float* spare)
    : loops_(HostLoops<FourierLoops>()),
      length_(length),
      size_(fft::IsSmooth(length) ? length : fft::PaddedLength(length)),
      roots_(tables),
      chirp_(tables + size_),
      filter_(tables + 2 * size_) {
  FillRoots(size_, size_, roots_);
  if (size_ == length_) return;
  const int64_t lanes = loops_.lanes;
  std::fill_n(points, size_ * 2 * lanes, 0);
  fft::Complex chirp{1, 0};
  fft::Complex step = fft::Root(1, 2 * length);
  const fft::Complex turn = step * step;
  for (int64_t k = 0; k < length; ++k, chirp = chirp * step, step = step * turn) {
    chirp_[k] = Rounded(chirp);
    for (const int64_t place : {k, (size_ - k) & (size_ - 1)}) {
      points[2 * place * lanes] = chirp_[k].real;
      points[(2 * place + 1) * lanes] = -chirp_[k].imaginary;
    }
  }
  // The filter is kept as its conjugate, since the transform back is a forward one of conjugates.
  const float* spectrum = loops_.transform(roots_, size_, points, spare);
  const float factor = 1 / static_cast<float>(size_);
  for (int64_t k = 0; k < size_; ++k) {
    filter_[k] = {spectrum[2 * k * lanes] * factor, -spectrum[(2 * k + 1) * lanes] * factor};
  }
}

float* LaneTransform::Apply(float* points, float* spare) const {
  if (size_ == length_) return loops_.transform(roots_, size_, points, spare);
  loops_.multiply(points, length_, false, chirp_);
  std::fill(points + length_ * 2 * loops_.lanes, points + size_ * 2 * loops_.lanes, 0);
  float* spectrum = loops_.transform(roots_, size_, points, spare);
  loops_.multiply(spectrum, size_, true, filter_);
  float* result = loops_.transform(roots_, size_, spectrum, spectrum == points ? spare : points);
  loops_.multiply(result, length_, true, chirp_);
  return result;
}

}  // namespace preheat
