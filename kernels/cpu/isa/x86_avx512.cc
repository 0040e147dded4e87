// clang-format off
#include "kernels/cpu/simd/avx512.h"  // It comes first, since it silences a false warning in what it includes.
// clang-format on

#include "kernels/cpu/conv/int8_depthwise_loops.h"
#include "kernels/cpu/gemm/float_loops.h"
#include "kernels/cpu/gemm/grouped_loops.h"
#include "kernels/cpu/gemm/half_loops.h"
#include "kernels/cpu/gemm/int8_loops.h"
#include "kernels/cpu/isa/own_microkernels.h"

namespace preheat {
namespace {

constexpr int64_t kLanes = Avx512::kLanes;

struct Bf16Tile {
  static constexpr int kMr = 8;
  static constexpr int64_t kNr = 32;
  static constexpr int64_t kChunk = 512;

  static void Convert(const float* from, int64_t count, uint16_t* to) {
    for (int64_t i = 0; i < count; i += kLanes) Avx512::StoreBf16(to + i, Avx512::Load(from + i));
  }

  template <int kRows>
  static void Accumulate(const uint16_t* halves, const float* weights, int64_t pairs, float* out) {
    Avx512::Vector sums[2 * kRows];
    PREHEAT_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) sums[i] = Avx512::Load(out + i / 2 * kHalfColumns + i % 2 * kLanes);
    for (; pairs > 0; --pairs, halves += 2, weights += kNr) {
      const Avx512::Vector right[] = {Avx512::Load(weights), Avx512::Load(weights + kLanes)};
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        float pair = 0;
        __builtin_memcpy(&pair, halves + r * kChunk, sizeof(pair));
        const Avx512::Vector left = Avx512::Splat(pair);
        sums[2 * r] = Avx512::DotPairsBf16(sums[2 * r], left, right[0]);
        sums[2 * r + 1] = Avx512::DotPairsBf16(sums[2 * r + 1], left, right[1]);
      }
    }
    PREHEAT_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) Avx512::Store(out + i / 2 * kHalfColumns + i % 2 * kLanes, sums[i]);
  }
};

// VNNI multiplies unsigned bytes by signed ones, so 128 is added to the left operand.
struct VnniInt8Tile {
  static constexpr int kMr = 8;
  static constexpr int kKr = 4;
  static constexpr int kLhsBytes = 1;
  static constexpr int kLhsOffset = 128;
  static constexpr int kMinVectors = 1;

  static void Convert(const std::byte* from, std::byte* to) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), Avx512::LoadHalf(from) ^ _mm256_set1_epi8(INT8_MIN));
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void Accumulate(const Int8TileOperands& operands, Avx512::Ints (&sums)[kMr][2]) {
    using Ints = Avx512::Ints;
    constexpr int64_t kBytes = sizeof(Ints);
    PREHEAT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = Avx512::LoadInts(operands.starts + i % kVectors * kBytes);
    }
    const std::byte* weights = operands.weights;
    const std::byte* const* segment = operands.segments;
    do {
      const std::byte* lhs = *segment++ + operands.offset;
      const std::byte* stop = weights + operands.segment_bytes;
      do {
        const Ints right[] = {Avx512::LoadInts(weights), Avx512::LoadInts(weights + (kVectors - 1) * kBytes)};
        if (kVectors == 2) __builtin_prefetch(weights + 64 * kBytes, 0, 2);
        if (kVectors == 2) __builtin_prefetch(weights + 65 * kBytes, 0, 2);
        PREHEAT_UNROLL
        for (int r = 0; r < kRows; ++r) {
          int32_t four = 0;
          __builtin_memcpy(&four, lhs + r * operands.stride, sizeof(four));
          const Ints left = Ints{} + four;
          PREHEAT_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[r][v] = Avx512::DotBytes(sums[r][v], left, right[v]);
        }
        lhs += kKr;
        weights += 2 * kBytes;
      } while (weights != stop);
    } while (weights != operands.end);
    // Otherwise GCC keeps a second copy of each sum, which it updates in every step.
    PREHEAT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) asm("" : "+v"(sums[i / kVectors][i % kVectors]));
  }
};

}  // namespace

// The sums of more than eight rows would fit in registers, but their addresses would not.
constexpr GemmFunctions kAvx512F32Gemm = {FloatGemmLoops<Avx512, 8>::Multiply};
constexpr GemmFunctions kAvx512Bf16Gemm = {HalfGemmLoops<Avx512, Bf16Tile>::Multiply<>};
constexpr GemmFunctions kAvx512VnniInt8Gemm = Int8GemmLoops<Avx512, VnniInt8Tile, GemmType::kInt8>::Functions();
constexpr GemmFunctions kAvx512VnniDynamicInt8Gemm =
    Int8GemmLoops<Avx512, VnniInt8Tile, GemmType::kDynamicInt8>::Functions();
constexpr GemmFunctions kAvx512VnniGroupedGemm = GroupedGemmLoops<Avx512, 6>::Functions();
void Avx512VnniInt8Depthwise(const Int8DepthwiseArgs& args) { Int8DepthwiseLoops<Avx512>::Convolve(args); }

}  // namespace preheat
