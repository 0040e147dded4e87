#include <immintrin.h>

#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/simd/sets.h"

namespace preheat {
namespace {

// The forms with a mask of all lanes cost nothing, and spare us a false warning in GCC 12's unmasked ones.
constexpr __mmask16 kAll = 0xFFFF;

struct Avx512 {
  using Vector = __m512;
  static constexpr int kLanes = 16;
  static constexpr int kTileRows = 8;  // More would fit, but their addresses would not.

  static Vector Splat(float x) { return _mm512_set1_ps(x); }
  static Vector Load(const float* from) { return _mm512_loadu_ps(from); }
  static void Store(float* to, Vector x) { _mm512_storeu_ps(to, x); }
  static void StoreFirst(float* to, Vector x, int64_t count) {
    _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), x);
  }
  static Vector MultiplyAdd(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
  // Both give their last operand if it is NaN.
  static Vector Clamp(Vector x, Vector low, Vector high) {
    return _mm512_maskz_min_ps(kAll, high, _mm512_maskz_max_ps(kAll, low, x));
  }
  static Vector Least(Vector a, Vector b) { return _mm512_maskz_min_ps(kAll, a, b); }
  static Vector Greatest(Vector a, Vector b) { return _mm512_maskz_max_ps(kAll, a, b); }
  static Vector Sqrt(Vector x) { return _mm512_maskz_sqrt_ps(kAll, x); }
  static float Sum(Vector x) {
    const __m256 halves = _mm512_extractf32x8_ps(x, 0) + _mm512_extractf32x8_ps(x, 1);
    __m128 sums = _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1);
    sums += _mm_movehl_ps(sums, sums);
    return sums[0] + sums[1];
  }
};

}  // namespace

constexpr Microkernels kAvx512Microkernels = MakeMicrokernels<Avx512>();
constexpr VectorKernels kAvx512VectorKernels = MakeVectorKernels<Avx512>();

}  // namespace preheat
