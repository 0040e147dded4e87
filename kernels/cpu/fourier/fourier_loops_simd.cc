#include "kernels/common/fourier_math.h"
#include "kernels/cpu/fourier/fourier_loops.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {
namespace {

using V = Native::Vector;
constexpr int64_t kLanes = Native::kLanes;
constexpr int64_t kPointFloats = 2 * kLanes;

struct Point {
  V real;
  V imaginary;

  static Point Of(ComplexFloat z) { return {Native::Splat(z.real), Native::Splat(z.imaginary)}; }
  static Point At(const float* points, int64_t k) {
    return {Native::Load(points + k * kPointFloats), Native::Load(points + k * kPointFloats + kLanes)};
  }
  void StoreAt(float* points, int64_t k) const {
    Native::Store(points + k * kPointFloats, real);
    Native::Store(points + k * kPointFloats + kLanes, imaginary);
  }

  Point operator+(Point z) const { return {real + z.real, imaginary + z.imaginary}; }
  Point operator-(Point z) const { return {real - z.real, imaginary - z.imaginary}; }
  Point operator*(Point z) const {
    return {Native::MultiplyAdd(-imaginary, z.imaginary, real * z.real),
            Native::MultiplyAdd(imaginary, z.real, real * z.imaginary)};
  }
  // These give this + i z, this - i z, and this + z * factor.
  Point PlusTurned(Point z) const { return {real - z.imaginary, imaginary + z.real}; }
  Point MinusTurned(Point z) const { return {real + z.imaginary, imaginary - z.real}; }
  Point PlusScaled(Point z, float factor) const {
    const V each = Native::Splat(factor);
    return {Native::MultiplyAdd(z.real, each, real), Native::MultiplyAdd(z.imaginary, each, imaginary)};
  }
  Point Conjugate() const { return {real, -imaginary}; }
};

// The transform of an odd number of points, which pairs point j with point radix - j to halve the multiplications.
template <int64_t kMaxPairs, typename In, typename Out>
[[gnu::always_inline]] inline void OddButterfly(int64_t radix, const ComplexFloat* roots, const In& in,
                                                const Out& out) {
  const int64_t pairs = radix / 2;
  const Point first = in(0);
  Point sums[kMaxPairs];
  Point gaps[kMaxPairs];
  Point total = first;
#pragma GCC unroll 2
  for (int64_t j = 1; j <= pairs; ++j) {
    sums[j - 1] = in(j) + in(radix - j);
    gaps[j - 1] = in(j)-in(radix - j);
    total = total + sums[j - 1];
  }
  out(0, total);
#pragma GCC unroll 2
  for (int64_t k = 1; k <= pairs; ++k) {
    Point even = first.PlusScaled(sums[0], roots[k].real);
    Point odd = {gaps[0].real * roots[k].imaginary, gaps[0].imaginary * roots[k].imaginary};
    for (int64_t j = 1, power = k; j < pairs; ++j) {
      power += power + k < radix ? k : k - radix;
      even = even.PlusScaled(sums[j], roots[power].real);
      odd = odd.PlusScaled(gaps[j], roots[power].imaginary);
    }
    out(k, even.PlusTurned(odd));
    out(radix - k, even.MinusTurned(odd));
  }
}

// One pass of Stockham's method, which splits `count` interleaved transforms into `radix` times as many shorter ones.
// A kRadix of 0 stands for any odd radix.
template <int64_t kRadix>
[[gnu::flatten, gnu::noinline]] void Pass(int64_t any_radix, const ComplexFloat* __restrict roots, int64_t size,
                                          int64_t count, const float* __restrict from, float* __restrict to) {
  constexpr int64_t kMost = kRadix != 0 ? kRadix : fft::kMaxRadix;
  const int64_t radix = kRadix != 0 ? kRadix : any_radix;
  const int64_t part = size / radix;
  ComplexFloat own_roots[kMost];
  for (int64_t k = 0; k < radix; ++k) own_roots[k] = roots[k * part];
  for (int64_t start = 0; start < part; start += count) {
    for (int64_t i = 0; i < count; ++i) {
      const auto in = [&](int64_t j) { return Point::At(from, start + i + j * part); };
      const auto out = [&](int64_t k, Point z) {
        (k == 0 || start == 0 ? z : z * Point::Of(roots[k * start])).StoreAt(to, start * radix + i + k * count);
      };
      if constexpr (kRadix == 2) {
        const Point a = in(0);
        const Point b = in(1);
        out(0, a + b);
        out(1, a - b);
      } else if constexpr (kRadix == 4) {
        const Point even_sum = in(0) + in(2);
        const Point even_gap = in(0) - in(2);
        const Point odd_sum = in(1) + in(3);
        const Point odd_gap = in(1) - in(3);
        out(0, even_sum + odd_sum);
        out(1, even_gap.MinusTurned(odd_gap));
        out(2, even_sum - odd_sum);
        out(3, even_gap.PlusTurned(odd_gap));
      } else {
        OddButterfly<kMost / 2>(radix, own_roots, in, out);
      }
    }
  }
}

float* Transform(const ComplexFloat* roots, int64_t size, float* points, float* spare) {
  for (int64_t count = 1, rest = size; rest > 1;) {
    int64_t radix = rest % 4 == 0 ? 4 : 2;
    while (rest % radix != 0) ++radix;
    const auto pass = radix == 4   ? Pass<4>
                      : radix == 2 ? Pass<2>
                      : radix == 3 ? Pass<3>
                      : radix == 5 ? Pass<5>
                                   : Pass<0>;
    pass(radix, roots, size, count, points, spare);
    float* const done = spare;
    spare = points;
    points = done;
    count *= radix;
    rest /= radix;
  }
  return points;
}

void Multiply(float* points, int64_t count, bool conjugates, const ComplexFloat* factors) {
  for (int64_t k = 0; k < count; ++k) {
    const Point z = Point::At(points, k);
    ((conjugates ? z.Conjugate() : z) * Point::Of(factors[k])).StoreAt(points, k);
  }
}

// The powers are kept in f64, so that their errors do not add up to anything that f32 would show.
void MultiplyByPowers(float* points, int64_t count, const double* __restrict real, const double* __restrict imaginary) {
  double powers[2][kLanes];
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    powers[0][lane] = real[lane];
    powers[1][lane] = imaginary[lane];
  }
  for (int64_t k = 1; k < count; ++k) {
    float factors[kPointFloats];
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const double x = powers[0][lane];
      const double y = powers[1][lane];
      factors[lane] = static_cast<float>(x);
      factors[kLanes + lane] = static_cast<float>(y);
      powers[0][lane] = x * real[lane] - y * imaginary[lane];
      powers[1][lane] = x * imaginary[lane] + y * real[lane];
    }
    (Point::At(points, k) * Point::At(factors, 0)).StoreAt(points, k);
  }
}

Point Scaled(Point z, float real, float imaginary) {
  return {Native::MultiplyAdd(z.real, Native::Splat(real), V{}),
          Native::MultiplyAdd(z.imaginary, Native::Splat(imaginary), V{})};
}

void Scale(float* points, int64_t count, float real, float imaginary) {
  for (int64_t k = 0; k < count; ++k) Scaled(Point::At(points, k), real, imaginary).StoreAt(points, k);
}

[[gnu::flatten]] void Untangle(float* points, int64_t half, const ComplexFloat* roots, float factor) {
  for (int64_t k = 0; k <= half - k; ++k) {
    const Point z = Point::At(points, k);
    const Point mirrored = Point::At(points, half - k).Conjugate();
    const Point even = z + mirrored;
    const Point odd = (z - mirrored) * Point::Of(roots[k]);
    Scaled(even.PlusTurned(odd), factor, -factor).StoreAt(points, half - k);
    Scaled(even.MinusTurned(odd), factor, factor).StoreAt(points, k);
  }
}

}  // namespace

const FourierLoops FourierLoops::PREHEAT_NATIVE = {kLanes, Transform, Multiply, MultiplyByPowers, Scale, Untangle};

}  // namespace preheat
