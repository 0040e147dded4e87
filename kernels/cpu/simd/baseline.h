// The SIMD wrapper for vectors of four lanes, which the compiler maps to SSE2, NEON or plain arithmetic. It also
// documents what the wrappers for wider vectors provide. Loops are written once, as templates over a wrapper.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace preheat {
namespace {  // Each file that includes this has other compiler flags, and so needs its own copy of every loop.

struct Baseline {
  using Element = float;  // What a lane is in memory.
  // Both have the arithmetic and comparison operators of the compiler's vectors.
  using Vector [[gnu::vector_size(16)]] = float;
  using Ints [[gnu::vector_size(16)]] = int32_t;
  static constexpr int kLanes = 4;

  static Vector Splat(float x) { return Vector{x, x, x, x}; }
#if defined(__aarch64__)
  // GCC takes a memcpy for a 128-bit integer, and may then keep the vector in memory.
  static Vector Load(const float* from) { return vld1q_f32(from); }
  static void Store(float* to, Vector x) { vst1q_f32(to, x); }
#else
  static Vector Load(const float* from) {
    Vector x;
    std::memcpy(&x, from, sizeof(x));
    return x;
  }
  static void Store(float* to, Vector x) { std::memcpy(to, &x, sizeof(x)); }
#endif
  static Ints LoadHalves(const std::byte* from) {
#if defined(__ARM_NEON)
    return reinterpret_cast<Ints>(vmovl_u16(vreinterpret_u16_u8(vld1_u8(reinterpret_cast<const uint8_t*>(from)))));
#else
    using Halves [[gnu::vector_size(8)]] = uint16_t;
    Halves halves;
    std::memcpy(&halves, from, sizeof(halves));
    return __builtin_convertvector(halves, Ints);
#endif
  }
  static Vector LoadBf16(const std::byte* from) { return reinterpret_cast<Vector>(LoadHalves(from) << 16); }
  static Vector LoadF16(const std::byte* from) {
#if defined(__aarch64__)
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(reinterpret_cast<const uint8_t*>(from))));
#else
    constexpr int32_t kRebias = (127 - 15) << 23;
    const Ints halves = LoadHalves(from);
    const Ints size = halves & 0x7FFF;
    const Ints normal = (size << 13) + kRebias + ((size >= 0x7C00) & kRebias);
    const auto subnormal = reinterpret_cast<Ints>(__builtin_convertvector(size, Vector) * 0x1p-24F);
    return reinterpret_cast<Vector>((size < 0x400 ? subnormal : normal) | (halves ^ size) << 16);
#endif
  }
  // Stores the first `count` lanes, which are at least one and not all.
  static void StoreFirst(float* to, Vector x, int64_t count) {
    to[0] = x[0];
    if (count > 1) to[1] = x[1];
    if (count > 2) to[2] = x[2];
  }
  // Clamp keeps a NaN in `x`. Min and Max give NaN if `b` is NaN, and either operand if only `a` is.
#if defined(__aarch64__)
  static Vector MultiplyAdd(Vector a, Vector b, Vector c) { return vfmaq_f32(c, a, b); }
  // Only 64-bit Arm has this. It multiplies by one lane of `b`, and adds the product to `sum` or replaces that. It is
  // in assembly, because compilers otherwise broadcast the lane first, or move loads up until the registers run out.
  template <int kLane, bool kAdds>
  static void MultiplyByLane(Vector a, Vector b, Vector& sum) {
    if (kAdds) asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(a), "w"(b), "n"(kLane));
    if (!kAdds) asm volatile("fmul %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(a), "w"(b), "n"(kLane));
  }
  static Vector Sqrt(Vector x) { return vsqrtq_f32(x); }
  static Vector Min(Vector a, Vector b) { return vminq_f32(a, b); }
  static Vector Max(Vector a, Vector b) { return vmaxq_f32(a, b); }
  static float Sum(Vector x) { return vaddvq_f32(x); }
#else
  static Vector MultiplyAdd(Vector a, Vector b, Vector c) { return a * b + c; }
  static Vector Sqrt(Vector x) {
    return Vector{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
  }
  static Vector Min(Vector a, Vector b) { return a < b ? a : b; }
  static Vector Max(Vector a, Vector b) { return a > b ? a : b; }
  static float Sum(Vector x) { return (x[0] + x[2]) + (x[1] + x[3]); }
#endif
  static Vector Clamp(Vector x, Vector min, Vector max) { return Min(max, Max(min, x)); }

  // In the integer dot products, each lane of `weights` holds kBytesPerDot unsigned weights, and `inputs` has as many
  // signed numbers: in every lane if they fit, and otherwise at its start. Here they are i16. DotBytes adds their
  // products to the lane's sum, which may wrap around.
  static constexpr int kBytesPerDot = 4;
  static Ints LoadWeightBytes(const std::byte* from) {
    Ints weights;
    std::memcpy(&weights, from, sizeof(weights));
    return weights;
  }
  static Ints DotBytes(Ints sums, Ints weights, Ints inputs) {
#if defined(__ARM_NEON)
    const auto pairs = reinterpret_cast<uint16x8_t>(weights);
    const int16x8x2_t terms = vuzpq_s16(vreinterpretq_s16_u16(pairs & 0xFF), vreinterpretq_s16_u16(pairs >> 8));
    const int16x4_t numbers = vget_low_s16(reinterpret_cast<int16x8_t>(inputs));
    int32x4_t total = vmlal_lane_s16(reinterpret_cast<int32x4_t>(sums), vget_low_s16(terms.val[0]), numbers, 0);
    total = vmlal_lane_s16(total, vget_high_s16(terms.val[0]), numbers, 1);
    total = vmlal_lane_s16(total, vget_low_s16(terms.val[1]), numbers, 2);
    return reinterpret_cast<Ints>(vmlal_lane_s16(total, vget_high_s16(terms.val[1]), numbers, 3));
#else
    using Words [[gnu::vector_size(16)]] = uint32_t;
    auto total = reinterpret_cast<Words>(sums);
    for (int i = 0; i < 4; ++i) {
      const int32_t number = static_cast<int16_t>(inputs[i / 2] >> i % 2 * 16);
      total += reinterpret_cast<Words>((weights >> i * 8 & 0xFF) * number);
    }
    return reinterpret_cast<Ints>(total);
#endif
  }
  // DotNibbles takes four weights below 16 in each lane, and four i8. Its sums may be in a form of its own, for at most
  // eight steps, which FinishNibbles turns into i32.
  static Ints DotNibbles(Ints sums, Ints weights, Ints inputs) {
#if defined(__ARM_NEON)
    const auto bytes = reinterpret_cast<int8x16_t>(weights);
    const int8x8_t words = vget_low_s8(reinterpret_cast<int8x16_t>(inputs));
    const int16x8_t low = vmull_s8(vget_low_s8(bytes), words);
    const int16x8_t high = vmull_s8(vget_high_s8(bytes), words);
#if defined(__aarch64__)
    const int16x8_t pairs = vpaddq_s16(low, high);
#else
    const int16x8_t pairs = vcombine_s16(vpadd_s16(vget_low_s16(low), vget_high_s16(low)),
                                         vpadd_s16(vget_low_s16(high), vget_high_s16(high)));
#endif
    return reinterpret_cast<Ints>(vpadalq_s16(reinterpret_cast<int32x4_t>(sums), pairs));
#else
    for (int shift = 0; shift < 32; shift += 8) {
      sums += (weights >> shift & 0xFF) * int32_t{static_cast<int8_t>(inputs[0] >> shift)};
    }
    return sums;
#endif
  }
  static Ints FinishNibbles(Ints sums) { return sums; }

  // The lanes as adjacent bytes. Each must be an int8.
  static auto ToBytes(Ints x) {
#if defined(__ARM_NEON)
    const int16x4_t halves = vmovn_s32(reinterpret_cast<int32x4_t>(x));
    return vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(halves, halves))), 0);
#else
    using Bytes [[gnu::vector_size(4)]] = int8_t;
    return __builtin_convertvector(x, Bytes);
#endif
  }
};

}  // namespace
}  // namespace preheat
