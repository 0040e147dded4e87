// Functions of vectors, within a few units in the last place, that treat NaN, infinities and signed zeros as the C
// library does.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/cpu/simd/unroll.h"

#if defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace preheat {

template <typename Isa>
class VectorMath {
 public:
  using Vector = typename Isa::Vector;
  using Element = typename Isa::Element;
  using Mask = decltype(Vector{} < Vector{});
  static constexpr float kInfinity = __builtin_inff();
  // 64-bit Arm has 32 registers, and minima and maxima that keep a NaN in either operand.
#if defined(__aarch64__)
  static constexpr bool kIsArm64 = true;
#else
  static constexpr bool kIsArm64 = false;
#endif
  // The vectors that a loop should work on at once, so that no instruction waits for the one before.
  static constexpr int kInFlight = kIsArm64 ? 4 : 2;

  static Vector Of(float x) { return Isa::Splat(x); }
  static Vector Clamp(Vector x, float low, float high) { return Isa::Clamp(x, Of(low), Of(high)); }
  static Vector Abs(Vector x) { return FromBits(BitsOf(x) & ~kSignBit); }
  // `magnitude` must not be negative.
  static Vector WithSign(Vector magnitude, Vector of) { return FromBits(BitsOf(magnitude) | (BitsOf(of) & kSignBit)); }
  static Mask IsNan(Vector x) { return x != x; }  // NOLINT(misc-redundant-expression)
  // NaN wins. Of two zeros, either may.
  static Vector Minimum(Vector a, Vector b) { return kIsArm64 ? Isa::Min(a, b) : IsNan(b) ? b : Isa::Min(b, a); }
  static Vector Maximum(Vector a, Vector b) { return kIsArm64 ? Isa::Max(a, b) : IsNan(b) ? b : Isa::Max(b, a); }

  // The first `count` lanes of x, and `filler` in the others.
  static Vector First(Vector x, int64_t count, Vector filler) {
    using Lane = std::decay_t<decltype(Mask{}[0])>;
    static constexpr Lane kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    Mask numbers;
    __builtin_memcpy(&numbers, kNumbers, sizeof(numbers));
    return numbers < static_cast<Lane>(count < Isa::kLanes ? count : Isa::kLanes) ? x : filler;
  }

  // The highest lane of x. If some are NaN, it is NaN on 64-bit Arm, and elsewhere may be any lane.
  static float HighestLane(Vector x) {
#if defined(__aarch64__)
    return vmaxvq_f32(x);
#else
    using Four [[gnu::vector_size(16)]] = float;
    Four parts[Isa::kLanes / 4];
    __builtin_memcpy(parts, &x, sizeof(x));
    const auto higher = [](auto a, auto b) { return a > b ? a : b; };
    PREHEAT_UNROLL
    for (int i = 1; i < Isa::kLanes / 4; ++i) parts[0] = higher(parts[0], parts[i]);
    return higher(higher(parts[0][0], parts[0][1]), higher(parts[0][2], parts[0][3]));
#endif
  }

  // Stores compute(at) for each vector of a run, where at(operand) loads the same vector of another run. Lanes past the
  // end repeat the first, since whatever lies there could overflow.
  template <typename Compute>
  [[gnu::always_inline]] static void Fill(Element* to, int64_t count, const Compute& compute) {
    int64_t i = 0;
    for (; i + kInFlight * Isa::kLanes <= count; i += kInFlight * Isa::kLanes) {
      Vector results[kInFlight];
      PREHEAT_UNROLL
      for (int v = 0; v < kInFlight; ++v)
        results[v] = compute([&](const Element* run) { return Isa::Load(run + i + v * Isa::kLanes); });
      PREHEAT_UNROLL
      for (int v = 0; v < kInFlight; ++v) Isa::Store(to + i + v * Isa::kLanes, results[v]);
    }
    for (; i < count; i += Isa::kLanes) {
      const bool is_whole = count - i >= Isa::kLanes;
      const Vector last = compute([&](const Element* run) {
        const Vector x = Isa::Load(run + i);
        return __builtin_expect(is_whole, 1) ? x : First(x, count - i, Isa::Splat(run[i]));
      });
      is_whole ? Isa::Store(to + i, last) : Isa::StoreFirst(to + i, last, count - i);
    }
  }

#if defined(__aarch64__)
  static Vector Round(Vector x) { return vrndnq_f32(x); }
  static Vector Floor(Vector x) { return vrndmq_f32(x); }
#else
  static Vector Round(Vector x) {
    const Vector size = Abs(x);
    return size < 0x1p23F ? WithSign((size + 0x1p23F) - 0x1p23F, x) : x;
  }
  static Vector Floor(Vector x) {
    const Vector nearest = Round(x);
    const Mask rounded_up = kFlushes ? (nearest > x) | (IsNegative(x) & (x == 0)) : nearest > x;
    return rounded_up ? nearest - 1 : nearest;
  }
#endif

  static Vector Exp(Vector x) {
    const Reduced reduced(Clamp(x, -104, 89));
    const Vector half = (reduced.power * 0.5F + kRounder) - kRounder;  // In two steps, to reach subnormals.
    return reduced.Mantissa() * PowerOfTwo(half) * PowerOfTwo(reduced.power - half);
  }
  // exp(-x) for x >= 0, which is quicker than Exp. It may give zero in place of a subnormal, and its error grows with x
  // about as much as rounding x would cause.
  static Vector Decay(Vector x) {
    const Decaying decaying(Isa::Min(Of(88), x), /*exact=*/false);
    return decaying.mantissa * decaying.scale;
  }
  static Vector Expm1(Vector x) {
    const Reduced reduced(Clamp(x, -30, 89));
    const Vector half_scale = PowerOfTwo(reduced.power - 1);
    return Abs(x) < 0x1p-30F ? x : Isa::MultiplyAdd(reduced.Rest(), half_scale, half_scale - 0.5F) * 2;
  }
  static Vector Sigmoid(Vector x) {
    const Decaying decaying(Clamp(x, -89, 30), /*exact=*/true);
    return Inverse(Isa::MultiplyAdd(decaying.mantissa, decaying.scale, Of(1)));
  }
  static Vector Tanh(Vector x) {
    const Reduced reduced(Isa::Min(Of(10), Abs(x)) * 2);
    const Vector e = Isa::MultiplyAdd(reduced.Rest(), reduced.Scale(), reduced.Scale() - 1);
    return WithSign(Ratio(e, e + 2), x);
  }

  // With t = exp(-|x|), this is max(x, 0) + log(1 + t), and log(1 + t) = 2 atanh(t / (2 + t)).
  static Vector Softplus(Vector x) {
    const Decaying decaying(Isa::Min(Of(88), Abs(x)), /*exact=*/true);
    const Vector t = decaying.mantissa * decaying.scale;
    const Vector s = Ratio(t, t + 2);
    return Isa::MultiplyAdd(s, Polynomial<kLongAtanh>(s * s), Isa::Max(Vector{}, x));
  }
  // With e = exp(x), tanh(log(1 + e)) = e (e + 2) / (e (e + 2) + 2).
  static Vector Mish(Vector x) {
    const Decaying decaying(Clamp(-x, -20, 88), /*exact=*/true);
    const Vector e = decaying.mantissa * decaying.scale;
    const Vector above = e * (e + 2);
    return x * Ratio(above, above + 2);
  }

  // Finds the angle within the first octant, and mirrors that.
  static Vector Atan2(Vector y, Vector x) {
    const Mask is_steep = Abs(y) > Abs(x);
    const Vector near = is_steep ? Abs(x) : Abs(y);
    const Vector far = is_steep ? Abs(y) : Abs(x);
    const Vector slope = near == far ? (far == 0 ? far : Of(1)) : near / far;
    const Vector angle = slope * Polynomial<kAtan>(slope * slope);
    const Vector right = is_steep ? 1.57079633F - angle : angle;
    return WithSign(Mask(x) < 0 ? 3.14159265F - right : right, y);
  }

  // A minimax ratio, up to where the result rounds to 1. It may pass 1 by a rounding error.
  static Vector Erf(Vector x) {
    const Vector square = x * x;
    const Vector ratio = Ratio(x * Polynomial<kErfAbove>(square), Polynomial<kErfBelow>(square));
    return square > 3.92F * 3.92F ? WithSign(Of(1), x) : ratio;
  }
  // With h = x / 2, this is h - |h| (erfc(|h| sqrt 2) - 1). The eighth root of that erfc is close to a polynomial up to
  // where the erfc no longer counts, which saves the division of Erf.
  static Vector Gelu(Vector x) {
    const Vector half = x * 0.5F;
    const Vector size = Abs(half);
    const Vector root = Polynomial<kErfcRoot>(Isa::Min(Of(2.85F), size));
    const Vector square = root * root;
    const Vector fourth = square * square;
    return Isa::MultiplyAdd(-size, Isa::MultiplyAdd(fourth, fourth, Of(-1)), half);
  }

  // x = m 2^e with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
  static Vector Log(Vector x) {
    constexpr uint32_t kRootOfHalf = 0x3F3504F3;
    const Mask subnormal = x < 0x1p-126F;
    const Bits shifted = BitsOf(subnormal ? __builtin_convertvector(Mask(x), Vector) : x) - kRootOfHalf;
    const Vector m = FromBits((shifted & 0x7FFFFF) + kRootOfHalf);
    const Vector e = __builtin_convertvector(Mask(shifted) >> 23, Vector) - (subnormal ? Of(149) : Of(0));
    const Vector s = Ratio(m - 1, m + 1);
    const Vector series = s * Polynomial<kAtanh>(s * s);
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
    const Vector sine = r * Polynomial<kSine>(r * r);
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

  // The coefficients of polynomials, with the constant term first.
  static constexpr float kExp[] = {1, 1, 0.49999997F, 0.16666543F, 0.0416672F, 0.008366543F, 0.001388253F};
  static constexpr float kDecay[] = {1, -0.999999702F, 0.499991477F, -0.166676387F, 0.0418982543F, -0.00829026848F};
  static constexpr float kErfAbove[] = {1.1283791F,    0.19041082F,    0.05274919F,
                                        0.0037657765F, 0.00028488148F, 2.0499876e-6F};
  static constexpr float kErfBelow[] = {1, 0.5020799F, 0.11411081F, 0.014969537F, 0.0011625653F, 3.8090624e-5F};
  static constexpr float kErfcRoot[] = {1,
                                        -0.199470982F,
                                        -0.139264017F,
                                        -0.0058869468F,
                                        0.0262920819F,
                                        0.00115465955F,
                                        -0.00418382697F,
                                        0.00103862863F,
                                        -8.21345166e-5F};
  static constexpr float kAtanh[] = {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9};
  static constexpr float kLongAtanh[] = {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13};
  static constexpr float kAtan[] = {1,
                                    -0.333331527F,
                                    0.199937725F,
                                    -0.142110521F,
                                    0.106659917F,
                                    -0.07552186F,
                                    0.0432115205F,
                                    -0.0163677154F,
                                    0.00292063833F};
  static constexpr float kSine[] = {
      1, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800.0F, 1.0F / 6227020800.0F};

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

  // For x >= 1. Arm's division is slower than refining an estimate.
  static Vector Inverse(Vector x) {
#if defined(__ARM_NEON)
    Vector inverse = vrecpeq_f32(x);
    inverse *= vrecpsq_f32(x, inverse);
    return inverse * vrecpsq_f32(x, inverse);
#else
    return 1 / x;
#endif
  }

  // Of a whole number in [-126, 127].
  static Vector PowerOfTwo(Vector power) { return FromBits(BitsOf(power + (kRounder + 127)) << 23); }

  // Arm's multiply-add overwrites its addend, so a coefficient that stayed in a register would need a copy at every
  // step, which takes a slot in the vector pipes. A load does not. The empty assembly ties the table's address to `x`,
  // and so keeps the compiler from moving the loads out of the loop.
  template <const auto& kTerms, int kFirst = 0>
  [[gnu::always_inline]] static Vector Polynomial(Vector x) {
    constexpr int kCount = sizeof(kTerms) / sizeof(float);
    Vector sum = Of(kTerms[kCount - 1]);
#if defined(__aarch64__)
    static constexpr Splats<kCount> kSplats(kTerms);
    const Vector* terms = kSplats.terms;
    asm("" : "+r"(terms) : "w"(x));
    PREHEAT_UNROLL
    for (int i = kCount - 2; i >= kFirst; --i) sum = Isa::MultiplyAdd(sum, x, terms[i]);
#else
    PREHEAT_UNROLL
    for (int i = kCount - 2; i >= kFirst; --i) sum = Isa::MultiplyAdd(sum, x, Of(kTerms[i]));
#endif
    return sum;
  }
  template <int kCount>
  struct Splats {
    constexpr explicit Splats(const float (&values)[kCount]) {
      for (int i = 0; i < kCount; ++i) terms[i] = Vector{values[i], values[i], values[i], values[i]};
    }
    Vector terms[kCount] = {};
  };

  // exp(x) = 2^power exp(r), where r is small.
  struct Reduced {
    [[gnu::always_inline]] explicit Reduced(Vector x)
        : biased(Isa::MultiplyAdd(x, Of(1.4426950F), Of(kRounder + 127))),
          power(biased - (kRounder + 127)),
          r(Isa::MultiplyAdd(power, Of(-kLog2Low), Isa::MultiplyAdd(power, Of(-kLog2High), x))) {}

    Vector Scale() const { return FromBits(BitsOf(biased) << 23); }
    // exp(r), and exp(r) - 1.
    Vector Mantissa() const { return Polynomial<kExp>(r); }
    Vector Rest() const { return Isa::MultiplyAdd(Polynomial<kExp, 2>(r), r * r, r); }

    Vector biased;
    Vector power;
    Vector r;
  };

  // exp(-x) = mantissa * scale, with a shorter polynomial. The scale is a power of two, but zero in place of 2^-127 and
  // infinity in place of 2^128. Unless `exact`, the multiple of log 2 is taken away in one step.
  struct Decaying {
    [[gnu::always_inline]] Decaying(Vector x, bool exact) {
      const Vector biased = Isa::MultiplyAdd(x, Of(-1.4426950F), Of(kRounder + 127));
      const Vector power = biased - (kRounder + 127);
      const Vector r = Isa::MultiplyAdd(power, Of(exact ? kLog2High : kLog2High + kLog2Low), x);
      mantissa = Polynomial<kDecay>(exact ? Isa::MultiplyAdd(power, Of(kLog2Low), r) : r);
      scale = FromBits(BitsOf(biased) << 23);
    }
    Vector mantissa;
    Vector scale;
  };
};

}  // namespace preheat
