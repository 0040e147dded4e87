// What NEON needs to run the loops that multiply int8 numbers as i16. avx2.h documents the wrapper's functions.
#pragma once

#include "kernels/cpu/simd/baseline.h"
#include "kernels/cpu/simd/unroll.h"

#if defined(__ARM_NEON)

namespace preheat {
namespace {

struct NeonInt16 : Baseline {
  static int16x8_t Shorts(Ints x) { return reinterpret_cast<int16x8_t>(x); }

  static Ints LoadInts(const void* from) { return vld1q_s32(static_cast<const int32_t*>(from)); }
  static Ints LoadInt8AsInt16(const void* from) {
    return reinterpret_cast<Ints>(vmovl_s8(vld1_s8(static_cast<const int8_t*>(from))));
  }
  // It is right up to 2^22, and gives a large negative number for any below -2^22.
  static Ints RoundToInts(Vector x) {
#if defined(__aarch64__)
    return vcvtnq_s32_f32(x);
#else
    const Vector magic = Splat(0x1.8p23F);
    return vqsubq_s32(reinterpret_cast<Ints>(x + magic), reinterpret_cast<Ints>(magic));
#endif
  }
  static Ints PackToInt16(Ints a, Ints b, Ints addend) {
    return reinterpret_cast<Ints>(vqaddq_s16(vcombine_s16(vqmovn_s32(a), vqmovn_s32(b)), Shorts(addend)));
  }
  static Ints PackToInt8(Ints a, Ints b, Ints min) {
    const int8x16_t bytes = vcombine_s8(vqmovn_s16(Shorts(a)), vqmovn_s16(Shorts(b)));
    return reinterpret_cast<Ints>(vmaxq_s8(bytes, reinterpret_cast<int8x16_t>(min)));
  }
  static Ints TransposeWords(Ints x) { return x; }
  template <int kHalf>
  static void StoreHalf(int8_t* to, Ints x, int64_t count) {
    const auto bytes = reinterpret_cast<int8x16_t>(x);
    const int8x8_t half = kHalf == 0 ? vget_low_s8(bytes) : vget_high_s8(bytes);
    if (__builtin_expect(count >= 8, 1)) return vst1_s8(to, half);
    uint64_t rest = vget_lane_u64(vreinterpret_u64_s8(half), 0);
    for (int64_t i = 0; i < count; ++i, rest >>= 8) to[i] = static_cast<int8_t>(rest);
  }
};

// The inner loop that int8_winograd_loops.h describes.
struct NeonInt16Tile {
#if defined(__aarch64__)
  static constexpr int kMr = 6;
#else
  static constexpr int kMr = 3;
#endif
  static constexpr int kKr = 1;

  template <int kRows>
  [[gnu::always_inline]] static void Multiply(const int16_t* lhs, int64_t stride, const int16_t* weights, int64_t terms,
                                              Baseline::Ints (&sums)[kMr][2]) {
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r) sums[r][0] = sums[r][1] = Baseline::Ints{};
    const int16_t* const end = lhs + terms;
    do {
      int16x4_t rows[kRows];
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) rows[r] = vld1_s16(lhs + r * stride);
      AddTerm<0>(rows, weights, sums);
      AddTerm<1>(rows, weights, sums);
      AddTerm<2>(rows, weights, sums);
      AddTerm<3>(rows, weights, sums);
      lhs += 4;
      weights += 32;
    } while (lhs != end);
  }

  template <int kTerm, int kRows>
  [[gnu::always_inline]] static void AddTerm(const int16x4_t (&rows)[kRows], const int16_t* weights,
                                             Baseline::Ints (&sums)[kMr][2]) {
    const int16x8_t columns = vld1q_s16(weights + 8 * kTerm);
    PREHEAT_UNROLL
    for (int r = 0; r < kRows; ++r) {
#if defined(__aarch64__) && !defined(__clang__)
      // With intrinsics, GCC moves sums and halves of vectors between registers.
      asm("smlal %0.4s, %2.4h, %3.h[%4]\n smlal2 %1.4s, %2.8h, %3.h[%4]"
          : "+&w"(sums[r][0]), "+&w"(sums[r][1])
          : "w"(columns), "x"(rows[r]), "n"(kTerm));
#else
      sums[r][0] = vmlal_lane_s16(sums[r][0], vget_low_s16(columns), rows[r], kTerm);
      sums[r][1] = vmlal_lane_s16(sums[r][1], vget_high_s16(columns), rows[r], kTerm);
#endif
    }
  }
};

}  // namespace
}  // namespace preheat

#endif
