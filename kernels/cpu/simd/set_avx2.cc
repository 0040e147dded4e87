#include <immintrin.h>

#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/simd/sets.h"

namespace preheat {
namespace {

struct Avx2 {
  using Vector = __m256;
  static constexpr int kLanes = 8;
  static constexpr int kTileRows = 6;

  static Vector Splat(float x) { return _mm256_set1_ps(x); }
  static Vector Load(const float* from) { return _mm256_loadu_ps(from); }
  static void Store(float* to, Vector x) { _mm256_storeu_ps(to, x); }
  // In pieces, since a masked store is slow on AMD's cores.
  static void StoreFirst(float* to, Vector x, int64_t count) {
    __m128 rest = _mm256_castps256_ps128(x);
    if ((count & 4) != 0) {
      _mm_storeu_ps(to, rest);
      rest = _mm256_extractf128_ps(x, 1);
    }
    if ((count & 2) != 0) {
      _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
      rest = _mm_movehl_ps(rest, rest);
    }
    if ((count & 1) != 0) _mm_store_ss(to + (count & 6), rest);
  }
  static Vector MultiplyAdd(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
  // Both give their second operand if it is NaN.
  static Vector Clamp(Vector x, Vector low, Vector high) { return _mm256_min_ps(high, _mm256_max_ps(low, x)); }
  static Vector Least(Vector a, Vector b) { return _mm256_min_ps(a, b); }
  static Vector Greatest(Vector a, Vector b) { return _mm256_max_ps(a, b); }
  static Vector Sqrt(Vector x) { return _mm256_sqrt_ps(x); }
  static float Sum(Vector x) {
    __m128 sums = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    sums += _mm_movehl_ps(sums, sums);
    return sums[0] + sums[1];
  }
};

}  // namespace

constexpr Microkernels kAvx2Microkernels = MakeMicrokernels<Avx2>();
constexpr VectorKernels kAvx2VectorKernels = MakeVectorKernels<Avx2>();

}  // namespace preheat
