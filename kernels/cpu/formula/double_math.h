// Functions of floats that are computed in vectors of doubles, because their results must be exact where the true ones
// are, as for 10^2 or log10(1000). They treat NaN, infinities and signed zeros as the C library does.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd/native.h"
#include "kernels/cpu/simd/unroll.h"

namespace preheat {
namespace {

class DoubleMath {
 public:
  static constexpr int kLanes = Native::kLanes / 2;
  using Doubles [[gnu::vector_size(kLanes * sizeof(double))]] = double;
  using Floats [[gnu::vector_size(kLanes * sizeof(float))]] = float;
  using Bits [[gnu::vector_size(kLanes * sizeof(double))]] = uint64_t;

  static Doubles Log2(Doubles x) {
    const Doubles finite = x == 0 ? Of(-kInfinity) : Log2OfFinite(x);
    return x < 0 ? Of(__builtin_nan("")) : x < kInfinity ? finite : x;
  }

  static Doubles Power(Doubles x, Doubles y) {
    constexpr double kHuge = 1e100;  // It stands for infinity, but gives no NaN when multiplied by zero.
    const Doubles size = Abs(x);
    const Doubles log = size == 0 ? Of(-kHuge) : size < kInfinity ? Log2OfFinite(size) : size > 0 ? Of(kHuge) : size;
    const Doubles product = log * Clamp(y, kHuge);
    const Doubles power = Exp2(Clamp(product, 200));
    const Doubles count = Abs(Clamp(y, 0x1p40));
    const Doubles rounded = count + kRounder;
    const Bits sign_if_odd = Bits(rounded) << 63 & Bits(x);
    const Doubles if_fraction = (size < kInfinity ? x : size) < 0 ? Of(__builtin_nan("")) : power;
    const Doubles result = rounded - kRounder == count ? Doubles(Bits(power) | sign_if_odd) : if_fraction;
    return (x == 1 ? Doubles{} : y) == 0 ? Of(1) : result;
  }

  // With a quotient below 2^24 every step is exact. Other lanes are left to the C library.
  static Doubles Fmod(Doubles x, Doubles y) {
    const Doubles quotient = Abs(x / y);
    const Doubles nearest = (quotient + kRounder) - kRounder;
    const Doubles size = Abs(x) - (nearest > quotient ? nearest - 1 : nearest) * Abs(y);
    auto result = Doubles(Bits(size) | (Bits(x) & kSignBit));
    const auto is_usual = Native::Ints((size >= 0 ? quotient : Of(kInfinity)) < 0x1p24);
    if (Native::Sum(is_usual != 0 ? Native::Vector{} : Native::Splat(1)) == 0) return result;
    for (int i = 0; i < kLanes; ++i) result[i] = __builtin_fmod(x[i], y[i]);
    return result;
  }

  static Doubles Remainder(Doubles x, Doubles y) {
    const Doubles rest = Fmod(x, y);
    return rest * y < 0 ? rest + y : rest;
  }

 private:
  static constexpr double kInfinity = __builtin_inf();
  static constexpr double kRounder = 0x1.8p52;  // Adding it leaves the nearest integer in the lowest bits.
  static constexpr uint64_t kSignBit = uint64_t{1} << 63;
  static constexpr double kLog2 = 0.6931471805599453;

  static Doubles Of(double x) { return x - Doubles{}; }
  static Doubles Abs(Doubles x) { return Doubles(Bits(x) & ~kSignBit); }
  static Doubles Clamp(Doubles x, double limit) { return x < -limit ? Of(-limit) : x > limit ? Of(limit) : x; }

  // x = m 2^e with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
  static Doubles Log2OfFinite(Doubles x) {
    constexpr uint64_t kRootOfHalf = 0x3FE6A09E667F3BCD;
    constexpr uint64_t kOne = 0x3FF0000000000000;
    const Bits shifted = Bits(x) + (kOne - kRootOfHalf);
    const auto m = Doubles((shifted & 0xFFFFFFFFFFFFF) + kRootOfHalf);
    const Doubles e = Doubles(shifted >> 52 | Bits(Of(kRounder))) - (kRounder + 1023);
    const Doubles s = (m - 1) / (m + 1);
    Doubles series = Of(2 / (11 * kLog2));
    PREHEAT_UNROLL
    for (int n = 9; n > 0; n -= 2) series = series * (s * s) + 2 / (n * kLog2);
    return s * series + e;
  }

  static Doubles Exp2(Doubles x) {
    constexpr double kTerms[] = {1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040};
    const Doubles biased = x + (kRounder + 1023);
    const Doubles r = (x - (biased - (kRounder + 1023))) * kLog2;
    Doubles series = Of(kTerms[7]);
    PREHEAT_UNROLL
    for (int n = 6; n >= 0; --n) series = series * r + kTerms[n];
    return series * Doubles(Bits(biased) << 52);
  }
};

}  // namespace
}  // namespace preheat
