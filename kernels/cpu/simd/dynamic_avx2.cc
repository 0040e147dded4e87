#include <immintrin.h>

#include "kernels/cpu/elementwise/quantize_loops.h"
#include "kernels/cpu/gemm/grouped_loops.h"
#include "kernels/cpu/simd/dynamic_sets.h"

namespace preheat::dynamic {
namespace {

struct Avx2 {
  using Floats [[gnu::vector_size(32)]] = float;
  using Ints [[gnu::vector_size(32)]] = int32_t;
  static constexpr int kLanes = 8;
  static constexpr int kTileRows = 5;
  // Two products of whole bytes can overflow the 16 bits that maddubs adds them in.
  static constexpr int kByteStep = 2;

  static __m256i Raw(Ints x) { return reinterpret_cast<__m256i>(x); }
  static Ints Lanes(__m256i x) { return reinterpret_cast<Ints>(x); }
  static __m128i LoadHalf(const std::byte* from) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)); }

  static Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  static Floats WidenScales(const std::byte* from) {
    return reinterpret_cast<Floats>(Lanes(_mm256_cvtepu16_epi32(LoadHalf(from))) << 16);
  }
  static Ints LoadBytes(const std::byte* from) { return Lanes(_mm256_cvtepu8_epi16(LoadHalf(from))); }
  // The assembly keeps compilers from regrouping a chain of additions, or moving its sums between registers.
  static Ints AddBytes(Ints sums, Ints levels, Ints operands) {
    asm volatile("vpaddd %1, %0, %0" : "+x"(sums) : "x"(_mm256_madd_epi16(Raw(levels), Raw(operands))));
    return sums;
  }
  static Ints AddNibbles(Ints sums, Ints levels, Ints operands) {
    sums = Lanes(_mm256_add_epi16(Raw(sums), _mm256_maddubs_epi16(Raw(levels), Raw(operands))));
    asm volatile("" : "+x"(sums));
    return sums;
  }
  static Ints FinishNibbles(Ints sums) { return Lanes(_mm256_madd_epi16(Raw(sums), _mm256_set1_epi16(1))); }
  static int64_t Narrow(Ints x) {
    const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128(Raw(x)), _mm256_extracti128_si256(Raw(x), 1));
    return _mm_cvtsi128_si64(_mm_packs_epi16(halves, halves));
  }
};

}  // namespace

constexpr IntegerMicrokernels kAvx2Set = IntegerLoops<Avx2>::Set(Family::kAvx2);
constexpr Quantizer kAvx2Quantizer = QuantizerLoops<Avx2>::Make();

}  // namespace preheat::dynamic
