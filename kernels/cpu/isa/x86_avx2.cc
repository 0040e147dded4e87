#include "kernels/cpu/conv/int8_depthwise_loops.h"
#include "kernels/cpu/conv/int8_winograd_loops.h"
#include "kernels/cpu/gemm/float_loops.h"
#include "kernels/cpu/gemm/grouped_loops.h"
#include "kernels/cpu/gemm/int8_loops.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/simd/avx2.h"

namespace preheat {
namespace {

// clang-format off
#define PREHEAT_ROW(row, address)                          \
  ".if %c[rows] > " #row "\n"                              \
  "vpbroadcastd " address ", %%ymm14\n"                    \
  "vpmaddwd %%ymm12, %%ymm14, %%ymm15\n"                   \
  "vpmaddwd %%ymm13, %%ymm14, %%ymm14\n"                   \
  "vpaddd %%ymm15, %[first" #row "], %[first" #row "]\n"   \
  "vpaddd %%ymm14, %[second" #row "], %[second" #row "]\n" \
  ".endif\n"
#define PREHEAT_STARTS(row) "vmovdqu (%[lhs]), %[first" #row "]\n vmovdqu 32(%[lhs]), %[second" #row "]\n"
#define PREHEAT_SUMS(row) [first##row] "=&x"(sums[row][0]), [second##row] "=&x"(sums[row][1])
// clang-format on

// Without VNNI, the best exact instruction multiplies pairs of i16, so the left operand is converted to those.
struct Int8Tile {
  static constexpr int kMr = 6;
  static constexpr int kLhsBytes = 2;
  static constexpr int kLhsOffset = 0;
  static constexpr int kMinVectors = 2;

  static void Convert(const std::byte* from, std::byte* to) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), Avx2::Raw(Avx2::LoadInt8AsInt16(from)));
  }

  // The loop takes all 16 registers, and is in assembly since compilers keep some of the sums in memory.
  template <int kRows, int kVectors, int kWeightBytes = 1>
  [[gnu::always_inline]] static void Accumulate(const Int8TileOperands& operands, Avx2::Ints (&sums)[kMr][2]) {
    auto [segments, offset, stride, lhs, weights, segment_bytes, end] = operands;  // `lhs` first serves the starts.
    const std::byte* stop = weights;
    // clang-format off
    asm(PREHEAT_STARTS(0) PREHEAT_STARTS(1) PREHEAT_STARTS(2) PREHEAT_STARTS(3) PREHEAT_STARTS(4) PREHEAT_STARTS(5)
        "2:\n"
        "mov (%[segments]), %[lhs]\n"
        "add $8, %[segments]\n"
        "add %[offset], %[lhs]\n"
        "add %[segment_bytes], %[stop]\n"
        ".p2align 5\n"
        "1:\n"
        ".if %c[step] == 32\n"
        "vpmovsxbw (%[weights]), %%ymm12\n"
        "vpmovsxbw 16(%[weights]), %%ymm13\n"
        ".else\n"
        "vmovdqu (%[weights]), %%ymm12\n"
        "vmovdqu 32(%[weights]), %%ymm13\n"
        ".endif\n"
        "prefetcht0 1024(%[weights])\n"
        PREHEAT_ROW(0, "(%[lhs])")
        PREHEAT_ROW(1, "(%[lhs], %[stride])")
        PREHEAT_ROW(2, "(%[lhs], %[stride], 2)")
        PREHEAT_ROW(3, "(%[lhs], %[stride3])")
        PREHEAT_ROW(4, "(%[lhs], %[stride], 4)")
        PREHEAT_ROW(5, "(%[lhs], %[stride5])")
        "add $4, %[lhs]\n"
        "add %[step], %[weights]\n"
        "cmp %[weights], %[stop]\n"
        "jne 1b\n"
        "cmp %[weights], %[end]\n"
        "jne 2b"
        : PREHEAT_SUMS(0), PREHEAT_SUMS(1), PREHEAT_SUMS(2), PREHEAT_SUMS(3), PREHEAT_SUMS(4), PREHEAT_SUMS(5),
          [lhs] "+&r"(lhs), [weights] "+&r"(weights), [segments] "+&r"(segments), [stop] "+&r"(stop)
        : [stride] "r"(stride), [stride3] "r"(3 * stride), [stride5] "r"(5 * stride), [end] "rm"(end),
          [offset] "rm"(offset), [segment_bytes] "rm"(segment_bytes), [rows] "n"(kRows),
          [step] "n"(32 * kWeightBytes)
        : "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory");
    // clang-format on
  }
};

struct Int16Tile {
  static constexpr int kMr = Int8Tile::kMr;
  static constexpr int kKr = 2;

  template <int kRows>
  [[gnu::always_inline]] static void Multiply(const int16_t* lhs, int64_t stride, const int16_t* weights, int64_t terms,
                                              Avx2::Ints (&sums)[kMr][2]) {
    static constexpr Avx2::Ints kZeros[2] = {};
    const auto bytes = [](const void* numbers) { return static_cast<const std::byte*>(numbers); };
    const std::byte* segment = bytes(lhs);
    const int64_t weight_bytes = terms * int64_t{sizeof(Avx2::Ints)};
    Int8Tile::Accumulate<kRows, 2, 2>(
        {&segment, 0, 2 * stride, bytes(kZeros), bytes(weights), weight_bytes, bytes(weights) + weight_bytes}, sums);
  }
};

}  // namespace

constexpr GemmFunctions kAvx2F32Gemm = {FloatGemmLoops<Avx2, 6>::Multiply};
constexpr GemmFunctions kAvx2Int8Gemm = Int8GemmLoops<Avx2, Int8Tile, GemmType::kInt8>::Functions();
constexpr GemmFunctions kAvx2DynamicInt8Gemm = Int8GemmLoops<Avx2, Int8Tile, GemmType::kDynamicInt8>::Functions();
constexpr GemmFunctions kAvx2GroupedGemm = GroupedGemmLoops<Avx2, 5>::Functions();
constexpr Int8WinogradFunctions kAvx2Int8Winograd = Int8WinogradLoops<Avx2, Int16Tile>::Functions();
void Avx2Int8Depthwise(const Int8DepthwiseArgs& args) { Int8DepthwiseLoops<Avx2>::Convolve(args); }

}  // namespace preheat
