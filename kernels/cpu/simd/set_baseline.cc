#include <cstring>

#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/simd/sets.h"

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace preheat {
namespace {

struct Baseline {
  using Vector = float __attribute__((vector_size(16)));
  static constexpr int kLanes = 4;
  static constexpr int kTileRows = 5;  // Without a fused multiply-add, products need a register too.

  static Vector Splat(float x) { return Vector{x, x, x, x}; }
  static Vector Load(const float* from) {
    Vector x;
    std::memcpy(&x, from, sizeof(x));
    return x;
  }
  static void Store(float* to, Vector x) { std::memcpy(to, &x, sizeof(x)); }
  static void StoreFirst(float* to, Vector x, int64_t count) {
    to[0] = x[0];
    if (count > 1) to[1] = x[1];
    if (count > 2) to[2] = x[2];
  }
#if defined(__aarch64__)
  static Vector MultiplyAdd(Vector a, Vector b, Vector c) { return vfmaq_f32(c, a, b); }
  static Vector Sqrt(Vector x) { return vsqrtq_f32(x); }
#else
  static Vector MultiplyAdd(Vector a, Vector b, Vector c) { return a * b + c; }
  static Vector Sqrt(Vector x) {
    return Vector{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
  }
#endif
  static Vector Clamp(Vector x, Vector low, Vector high) {
    x = x < low ? low : x;
    return x > high ? high : x;
  }
  static Vector Least(Vector a, Vector b) { return a < b ? a : b; }
  static Vector Greatest(Vector a, Vector b) { return a > b ? a : b; }
  static float Sum(Vector x) { return (x[0] + x[2]) + (x[1] + x[3]); }
};

}  // namespace

constexpr Microkernels kBaselineMicrokernels = MakeMicrokernels<Baseline>();
constexpr VectorKernels kBaselineVectorKernels = MakeVectorKernels<Baseline>();

}  // namespace preheat
