#include "kernels/cpu/matmul/digit_loops.h"

#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {
namespace {

using Vector = Native::Vector;
using Ints = Native::Ints;

constexpr int64_t kLanes = Native::kLanes;
constexpr int kMantissaBits = 23;
#if defined(__AVX2__) || defined(__aarch64__)
constexpr bool kFusesMultiplyAdd = true;
#else
constexpr bool kFusesMultiplyAdd = false;
#endif

// Magnitudes are compared by their bits, which puts NaN above infinity.
Ints MagnitudeBits(Vector x) { return reinterpret_cast<Ints>(x) & INT32_MAX; }
Ints Larger(Ints a, Ints b) { return a > b ? a : b; }

float FromBits(int32_t bits) {
  float x = 0;
  __builtin_memcpy(&x, &bits, sizeof(x));
  return x;
}

float Largest(Ints magnitudes) {
  int32_t largest = 0;
  for (int lane = 0; lane < kLanes; ++lane) largest = magnitudes[lane] > largest ? magnitudes[lane] : largest;
  return FromBits(largest);
}

// The mean of the rounded exponents that are above 0 and at most `limit`, in 256ths, or 0 if there are none. A lane's
// sum fits, since K is at most 2^24.
int32_t MeanExponent(const float* row, int64_t count, int32_t limit) {
  Ints sums{};
  Ints counts{};
  for (int64_t i = 0; i < count; i += kLanes) {
    const Ints exponents = ((MagnitudeBits(Native::Load(row + i)) >> (kMantissaBits - 1)) + 1) >> 1;
    const Ints counted = (exponents > 0) & (exponents <= limit);
    sums += exponents & counted;
    counts -= counted;
  }
  int64_t sum = 0;
  int64_t numbers = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    sum += sums[lane];
    numbers += counts[lane];
  }
  return numbers == 0 ? 0 : static_cast<int32_t>(256 * sum / numbers);
}

DigitLoops::Magnitudes Measure(const float* row, int64_t count) {
  constexpr int32_t kLargestFiniteExponent = 254;
  Ints largest{};
  for (int64_t i = 0; i < count; i += kLanes) largest = Larger(largest, MagnitudeBits(Native::Load(row + i)));
  const int32_t middle = MeanExponent(row, count, kLargestFiniteExponent) / 256;
  return {Largest(largest), FromBits(MeanExponent(row, count, middle) << (kMantissaBits - 8))};
}

float TakeDigit(float* row, int64_t count, float step, bool is_wide, std::byte* digits) {
  using Shorts [[gnu::vector_size(2 * kLanes)]] = int16_t;
  // Adding this rounds to an integer, which is then in the low bits.
  constexpr float kMagic = 0x1.8p23F;
  constexpr int32_t kMagicBits = 0x4B400000;
  const float inverse = 1 / step;
  Ints largest{};
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vector x = Native::Load(row + i);
    const Vector rounded = Native::MultiplyAdd(x, Native::Splat(inverse), Native::Splat(kMagic));
    const Ints multiples = reinterpret_cast<Ints>(rounded) - kMagicBits;
    is_wide ? StoreVector(digits + 2 * i, __builtin_convertvector(multiples, Shorts))
            : StoreVector(digits + i, Native::ToBytes(multiples));
    const Vector rest = Native::MultiplyAdd(rounded - kMagic, Native::Splat(-step), x);
    Native::Store(row + i, rest);
    largest = Larger(largest, MagnitudeBits(rest));
  }
  return Largest(largest);
}

}  // namespace

const DigitLoops DigitLoops::PREHEAT_NATIVE = {Measure, TakeDigit, kFusesMultiplyAdd};

}  // namespace preheat
