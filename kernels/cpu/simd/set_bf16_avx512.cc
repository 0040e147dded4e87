// The two instructions for bf16 are in assembly, so that the file needs no flag for them.
#include <immintrin.h>

#include "kernels/cpu/gemm/half_loops.h"
#include "kernels/cpu/simd/sets.h"

namespace preheat {
namespace {

struct Bf16 {
  static constexpr DType kArithmetic = DType::kBF16;
  static constexpr Tile kTile = {8, 32};
  static constexpr int64_t kChunk = 512;
  static constexpr int64_t kLanes = 16;

  static void Narrow(const float* from, int64_t count, uint16_t* to) {
    for (int64_t i = 0; i < count; i += kLanes) {
      __m256i halves;
      asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(_mm512_loadu_ps(from + i)));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), halves);
    }
  }

  template <int kRows>
  static void Accumulate(const uint16_t* halves, const float* weights, int64_t pairs, float* out) {
    __m512 sums[2 * kRows];
    PREHEAT_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) sums[i] = _mm512_loadu_ps(out + i / 2 * kHalfColumns + i % 2 * kLanes);
    for (; pairs > 0; --pairs, halves += 2, weights += 2 * kLanes) {
      const __m512 right[] = {_mm512_loadu_ps(weights), _mm512_loadu_ps(weights + kLanes)};
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        float pair = 0;
        __builtin_memcpy(&pair, halves + r * kChunk, sizeof(pair));
        const __m512 left = _mm512_set1_ps(pair);
        sums[2 * r] = Dot(left, right[0], sums[2 * r]);
        sums[2 * r + 1] = Dot(left, right[1], sums[2 * r + 1]);
      }
    }
    PREHEAT_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) _mm512_storeu_ps(out + i / 2 * kHalfColumns + i % 2 * kLanes, sums[i]);
  }

  static __m512 Dot(__m512 left, __m512 right, __m512 sums) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
  }

  static void Deliver(const float* sums, int64_t stride, int64_t rows, int64_t columns, const FloatOutput& to) {
    kAvx512Microkernels.deliver(sums, stride, rows, columns, to);
  }
};

}  // namespace

constexpr Microkernels kBf16Microkernels = HalfLoops<Bf16>::Set();

}  // namespace preheat
