// The instructions of the Arm DSP extension that our loops use. Other CPUs get plain C++ with the same results.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "kernels/cortex_m/extensions.h"

#if PREHEAT_SIMD32
#include <arm_acle.h>
#endif

namespace preheat::cortex {

// Loads a value from an address with any alignment.
template <typename T>
[[gnu::always_inline]] inline T LoadUnaligned(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(value));
  return value;
}

// A Pair is two int16 in a word. EvenBytes widens bytes 0 and 2 of a word into one, and OddBytes 1 and 3.
using Pair = int32_t;

constexpr Pair PairOf(int32_t low, int32_t high) {
  return static_cast<Pair>(static_cast<uint16_t>(low) | static_cast<uint32_t>(high) << 16);
}

// Returns sum + a * b. It wraps around on overflow, as the DSP instructions do.
constexpr int32_t AddProduct(int32_t sum, int32_t a, int32_t b) {
  return static_cast<int32_t>(static_cast<uint32_t>(sum) + static_cast<uint32_t>(a * b));
}

#if PREHEAT_SIMD32

inline Pair EvenBytes(int32_t word) { return __sxtb16(word); }
// GCC has no intrinsic for the rotation that the instruction includes.
inline Pair OddBytes(int32_t word) {
  asm("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
  return word;
}
// Returns sum plus the dot product of two pairs.
inline int32_t AddDot(int32_t sum, Pair a, Pair b) { return __smlad(a, b, sum); }

#else

inline Pair EvenBytes(int32_t word) { return PairOf(static_cast<int8_t>(word), static_cast<int8_t>(word >> 16)); }
inline Pair OddBytes(int32_t word) { return EvenBytes(word >> 8); }
inline int32_t AddDot(int32_t sum, Pair a, Pair b) {
  return AddProduct(AddProduct(sum, static_cast<int16_t>(a), static_cast<int16_t>(b)), a >> 16, b >> 16);
}

#endif

// Four int8 in a word.
using Quad = uint32_t;

constexpr Quad QuadOf(int8_t number) { return static_cast<uint8_t>(number) * Quad{0x01010101}; }

// Chooses each byte from `if_larger` where that of a is at least that of b, and otherwise from `otherwise`.
inline Quad Choose(Quad a, Quad b, Quad if_larger, Quad otherwise) {
  Quad chosen = 0;
#if PREHEAT_SIMD32
  asm("ssub8 %0, %1, %2\n sel %0, %3, %4" : "=&r"(chosen) : "r"(a), "r"(b), "r"(if_larger), "r"(otherwise) : "cc");
#else
  for (int shift = 0; shift < 32; shift += 8) {
    const bool is_larger = static_cast<int8_t>(a >> shift) >= static_cast<int8_t>(b >> shift);
    chosen |= (is_larger ? if_larger : otherwise) & Quad{0xFF} << shift;
  }
#endif
  return chosen;
}
inline Quad MaximumOfEach(Quad a, Quad b) { return Choose(a, b, a, b); }
inline Quad MinimumOfEach(Quad a, Quad b) { return Choose(a, b, b, a); }

inline int8_t SaturateToInt8(int32_t number) {
#if PREHEAT_SIMD32
  asm("ssat %0, #8, %0" : "+r"(number));
  return static_cast<int8_t>(number);
#else
  return static_cast<int8_t>(std::clamp<int32_t>(number, INT8_MIN, INT8_MAX));
#endif
}

// Requantizes a sum with a multiplier of 32 fraction bits, as the instructions SMMLAR and SSAT do. Ties round up.
inline int8_t RequantizeFixed(int32_t sum, int32_t multiplier, int32_t zero_point) {
  return SaturateToInt8(static_cast<int32_t>((int64_t{sum} * multiplier + (int64_t{1} << 31)) >> 32) + zero_point);
}

// Adding this to a float below 2^22 rounds it to an integer, which then lies in the low bits, on top of kMagicBits.
inline constexpr float kMagic = 0x1.8p23F;
inline constexpr int32_t kMagicBits = 0x4B400000;

// Rounds, adds the zero point and saturates to int8. NaN gives an unspecified number.
class Saturator {
 public:
#if PREHEAT_SIMD32 && defined(__ARM_FP)
  explicit Saturator(int32_t zero_point) : zero_point_(zero_point) {}

  int8_t operator()(float steps) const {
    asm("vcvtr.s32.f32 %0, %0" : "+t"(steps));  // Rounds half to even, and saturates.
    return SaturateToInt8(__qadd(LoadUnaligned<int32_t>(&steps), zero_point_));
  }

 private:
  int32_t zero_point_;
#else
  explicit Saturator(int32_t zero_point) : zero_bits_(kMagicBits - zero_point) {}

  // Clamps integers, since a core without an FPU calls a function to compare floats.
  int8_t operator()(float steps) const {
    steps += kMagic;
    const int32_t bits = std::clamp(LoadUnaligned<int32_t>(&steps), zero_bits_ + INT8_MIN, zero_bits_ + INT8_MAX);
    return static_cast<int8_t>(bits - zero_bits_);
  }

 private:
  int32_t zero_bits_;
#endif
};

}  // namespace preheat::cortex
