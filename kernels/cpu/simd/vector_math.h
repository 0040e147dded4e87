// Functions of vectors, within a few units in the last place, that treat NaN, infinities and signed zeros as the C
// library does.
#pragma once

#include <cstdint>

#if defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace preheat {

template <typename Isa>
class VectorMath {
 public:
  using Vector = typename Isa::Vector;
  using Mask = decltype(Vector{} < Vector{});
  static constexpr float kInfinity = __builtin_inff();

  static Vector Of(float x) { return Isa::Splat(x); }
  static Vector Clamp(Vector x, float low, float high) { return Isa::Clamp(x, Of(low), Of(high)); }
  static Vector Abs(Vector x) { return FromBits(BitsOf(x) & ~kSignBit); }
  // `magnitude` must not be negative.
  static Vector WithSign(Vector magnitude, Vector of) { return FromBits(BitsOf(magnitude) | (BitsOf(of) & kSignBit)); }
  static Mask IsNan(Vector x) { return x != x; }  // NOLINT(misc-redundant-expression)
  // NaN wins, and otherwise the first of two that are equal.
  static Vector Minimum(Vector a, Vector b) { return IsNan(b) ? b : Isa::Min(b, a); }
  static Vector Maximum(Vector a, Vector b) { return IsNan(b) ? b : Isa::Max(b, a); }

  // The first `count` lanes of x, and `filler` in the others.
  static Vector First(Vector x, int64_t count, Vector filler) {
    static constexpr float kLanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return Isa::Load(kLanes) < Of(static_cast<float>(count)) ? x : filler;
  }

  // to[i...] = compute(i) for each vector of a run.
  template <typename Compute>
  [[gnu::always_inline]] static void Fill(float* to, int64_t count, const Compute& compute) {
    int64_t i = 0;
    for (; i + 2 * Isa::kLanes <= count; i += 2 * Isa::kLanes) {
      const Vector first = compute(i);
      const Vector second = compute(i + Isa::kLanes);
      Isa::Store(to + i, first);
      Isa::Store(to + i + Isa::kLanes, second);
    }
    for (; i < count; i += Isa::kLanes) {
      const Vector last = compute(i);
      count - i >= Isa::kLanes ? Isa::Store(to + i, last) : Isa::StoreFirst(to + i, last, count - i);
    }
  }

  static Vector Round(Vector x) {
    const Vector size = Abs(x);
    return size < 0x1p23F ? WithSign((size + 0x1p23F) - 0x1p23F, x) : x;
  }
  static Vector Floor(Vector x) {
    const Vector nearest = Round(x);
    const Mask rounded_up = kFlushes ? (nearest > x) | (IsNegative(x) & (x == 0)) : nearest > x;
    return rounded_up ? nearest - 1 : nearest;
  }

  static Vector Exp(Vector x) {
    const Reduced reduced(Clamp(x, -104, 89));
    const Vector half = (reduced.power * 0.5F + kRounder) - kRounder;  // In two steps, to reach subnormals.
    return (reduced.rest + 1) * PowerOfTwo(half) * PowerOfTwo(reduced.power - half);
  }
  // Quicker, for x <= 0. Gives zero in place of subnormals.
  static Vector ExpOfNegative(Vector x) {
    const Reduced reduced(x);
    const Vector scale = PowerOfTwo(reduced.power);
    return x < -87.0F ? Of(0) : Isa::MultiplyAdd(reduced.rest, scale, scale);
  }
  static Vector Expm1(Vector x) {
    const Reduced reduced(Clamp(x, -30, 89));
    const Vector half_scale = PowerOfTwo(reduced.power - 1);
    return Abs(x) < 0x1p-30F ? x : Isa::MultiplyAdd(reduced.rest, half_scale, half_scale - 0.5F) * 2;
  }
  static Vector Sigmoid(Vector x) {
    const Vector e = ExpOfNegative(-Abs(x));
    return Ratio(x < 0 ? e : Of(1), e + 1);
  }
  static Vector Tanh(Vector x) {
    const Reduced reduced(Isa::Min(Of(10), Abs(x)) * 2);
    const Vector scale = PowerOfTwo(reduced.power);
    const Vector e = Isa::MultiplyAdd(reduced.rest, scale, scale - 1);
    return WithSign(Ratio(e, e + 2), x);
  }

  // A minimax ratio, up to where the result rounds to 1. It may pass 1 by a rounding error.
  static Vector Erf(Vector x) {
    const Vector square = x * x;
    const Vector above =
        Polynomial(square, 1.1283791F, 0.19041082F, 0.05274919F, 0.0037657765F, 0.00028488148F, 2.0499876e-6F);
    const Vector below = Polynomial(square, 1.0F, 0.5020799F, 0.11411081F, 0.014969537F, 0.0011625653F, 3.8090624e-5F);
    return square > 3.92F * 3.92F ? WithSign(Of(1), x) : Ratio(x * above, below);
  }

  // x = m 2^e with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
  static Vector Log(Vector x) {
    constexpr uint32_t kRootOfHalf = 0x3F3504F3;
    const Mask subnormal = x < 0x1p-126F;
    const Bits shifted = BitsOf(subnormal ? __builtin_convertvector(Mask(x), Vector) : x) - kRootOfHalf;
    const Vector m = FromBits((shifted & 0x7FFFFF) + kRootOfHalf);
    const Vector e = __builtin_convertvector(Mask(shifted) >> 23, Vector) - (subnormal ? Of(149) : Of(0));
    const Vector s = Ratio(m - 1, m + 1);
    const Vector series = s * Polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
    const Vector result = x < kInfinity ? Isa::MultiplyAdd(e, Of(kLog2High + kLog2Low), series) : x;
    return IsNegative(x) ? Of(__builtin_nanf("")) : BitsOf(x) << 1 == 0 ? Of(-kInfinity) : result;
  }

  // Takes away the nearest zero of the function, with pi in parts whose multiples are exact.
  template <bool kCosine>
  static Vector Wave(Vector x) {
    const Vector counted = Isa::MultiplyAdd(x, Of(0.31830989F), Of(kCosine ? 0.5F : 0)) + kRounder;
    const Vector turns = (counted - kRounder) - (kCosine ? 0.5F : 0);
    Vector r = Isa::MultiplyAdd(turns, Of(-3.140625F), x);
    r = Isa::MultiplyAdd(turns, Of(-0x1.FB4p-11F), r);
    r = Isa::MultiplyAdd(turns, Of(-1.5099580e-7F), r);
    const Vector sine = r * Polynomial(r * r, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880,
                                       -1.0F / 39916800.0F, 1.0F / 6227020800.0F);
    Vector result = Clamp(FromBits(BitsOf(sine) ^ BitsOf(counted) << 31), -1, 1);
    const Mask far = Abs(x) > 8192;
    if (Isa::Sum(far ? Of(1) : Of(0)) == 0) return result;
    for (int i = 0; i < Isa::kLanes; ++i) {
      if (far[i] != 0) result[i] = kCosine ? __builtin_cosf(x[i]) : __builtin_sinf(x[i]);
    }
    return result;
  }

 private:
  typedef uint32_t Bits __attribute__((vector_size(sizeof(Vector))));  // NOLINT(modernize-use-using)
  static constexpr uint32_t kSignBit = 0x80000000;
  static constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the lowest bits.
  static constexpr float kLog2High = 0x1.62E4p-1F;
  static constexpr float kLog2Low = 1.4286068e-6F;

  // 32-bit NEON takes subnormals for zero. Where that would change a result by much, their bits are looked at instead.
#if defined(__arm__)
  static constexpr bool kFlushes = true;
#else
  static constexpr bool kFlushes = false;
#endif
  static Mask IsNegative(Vector x) { return kFlushes ? BitsOf(x) > kSignBit : x < 0; }

  static Bits BitsOf(Vector x) { return Bits(x); }
  static Vector FromBits(Bits bits) { return Vector(bits); }

  // For a finite a, and a b far from zero and infinity. 32-bit NEON cannot divide, and refines an estimate instead.
  static Vector Ratio(Vector a, Vector b) {
#if defined(__arm__) && defined(__ARM_NEON)
    Vector inverse = vrecpeq_f32(b);
    inverse *= vrecpsq_f32(b, inverse);
    const Vector rough = a * inverse;
    return rough - (rough * b - a) * inverse;  // In this form, a zero keeps its sign.
#else
    return a / b;
#endif
  }

  // Of a whole number in [-126, 127].
  static Vector PowerOfTwo(Vector power) { return FromBits(BitsOf(power + (kRounder + 127)) << 23); }

  // The constant term comes first.
  template <typename... Floats>
  [[gnu::always_inline]] static Vector Polynomial([[maybe_unused]] Vector x, float constant, Floats... higher) {
    if constexpr (sizeof...(higher) == 0) {
      return Of(constant);
    } else {
      return Isa::MultiplyAdd(Polynomial(x, higher...), x, Of(constant));
    }
  }

  // exp(x) = 2^power (1 + rest)
  struct Reduced {
    [[gnu::always_inline]] explicit Reduced(Vector x)
        : power(Isa::MultiplyAdd(x, Of(1.4426950F), Of(kRounder)) - kRounder) {
      const Vector r = Isa::MultiplyAdd(power, Of(-kLog2Low), Isa::MultiplyAdd(power, Of(-kLog2High), x));
      rest =
          Isa::MultiplyAdd(Polynomial(r, 0.49999997F, 0.16666543F, 0.0416672F, 0.008366543F, 0.001388253F), r * r, r);
    }
    Vector power;
    Vector rest;
  };
};

}  // namespace preheat
