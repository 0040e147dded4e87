#include <immintrin.h>

#include "kernels/cpu/gemm/grouped_loops.h"
#include "kernels/cpu/simd/dynamic_sets.h"

namespace preheat::dynamic {
namespace {

struct Avx512Vnni {
  using Floats [[gnu::vector_size(64)]] = float;
  using Ints [[gnu::vector_size(64)]] = int32_t;
  static constexpr int kLanes = 16;
  static constexpr int kTileRows = 6;
  static constexpr int kByteStep = 4;

  static Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
  static Floats WidenScales(const std::byte* from) {
    const __m512i wide =
        _mm512_maskz_cvtepu16_epi32(0xFFFF, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
    return reinterpret_cast<Floats>(reinterpret_cast<Ints>(wide) << 16);
  }
  static Ints LoadBytes(const std::byte* from) { return reinterpret_cast<Ints>(_mm512_loadu_si512(from)); }
  // In assembly, so that the file needs no flag for VNNI. The levels are the unsigned operand.
  static Ints AddBytes(Ints sums, Ints levels, Ints operands) {
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(levels), "v"(operands));
    return sums;
  }
  static Ints AddNibbles(Ints sums, Ints levels, Ints operands) { return AddBytes(sums, levels, operands); }
  static Ints FinishNibbles(Ints sums) { return sums; }
};

}  // namespace

constexpr IntegerMicrokernels kAvx512Set = IntegerLoops<Avx512Vnni>::Set(Family::kAvx512);

}  // namespace preheat::dynamic
