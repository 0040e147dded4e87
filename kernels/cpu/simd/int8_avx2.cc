// For CPUs with AVX2 but no VNNI, whose best exact instruction multiplies pairs of i16. Here a lane of sums is a
// column, so nothing is added across lanes at the end, and the left matrix is widened once and not for each panel.
//
// Nothing here may call an inline function that other files use too. See loops.h.
#include <immintrin.h>

#include "kernels/cpu/gemm/int8_microkernels.h"

namespace preheat {
namespace {

constexpr int kRows = 6;
constexpr int64_t kColumns = 16;
constexpr int64_t kVectorBytes = 32;

__m256i Load(const void* from) { return _mm256_loadu_si256(static_cast<const __m256i*>(from)); }
__m256i LoadWidened(const void* from) {
  return _mm256_cvtepi8_epi16(_mm_loadu_si128(static_cast<const __m128i*>(from)));
}

// The loop over a panel takes all 16 registers, and is in assembly since compilers keep some of the sums in memory.
#define PREHEAT_ROW(row, address)                    \
  ".if %c[count] > " #row                            \
  "\n"                                               \
  "vpbroadcastd " address                            \
  ", %%ymm14\n"                                      \
  "vpmaddwd %%ymm12, %%ymm14, %%ymm15\n"             \
  "vpmaddwd %%ymm13, %%ymm14, %%ymm14\n"             \
  "vpaddd %%ymm15, %[first" #row "], %[first" #row   \
  "]\n"                                              \
  "vpaddd %%ymm14, %[second" #row "], %[second" #row \
  "]\n"                                              \
  ".endif\n"
#define PREHEAT_BIASES(row) "vmovdqu -64(%[weights]), %[first" #row "]\n vmovdqu -32(%[weights]), %[second" #row "]\n"
#define PREHEAT_SUMS(row) [first##row] "=&x"(sums[row][0]), [second##row] "=&x"(sums[row][1])

// The biases lie before `weights`.
template <int kCount>
[[gnu::always_inline]] inline void SumPanel(const std::byte* left, int64_t stride, const std::byte* weights,
                                            const std::byte* end, __m256i (&sums)[kRows][2]) {
  // clang-format off
  asm(PREHEAT_BIASES(0) PREHEAT_BIASES(1) PREHEAT_BIASES(2) PREHEAT_BIASES(3) PREHEAT_BIASES(4) PREHEAT_BIASES(5)
      ".p2align 5\n"
      "1:\n"
      "vpmovsxbw (%[weights]), %%ymm12\n"
      "vpmovsxbw 16(%[weights]), %%ymm13\n"
      "prefetcht0 1024(%[weights])\n"
      PREHEAT_ROW(0, "(%[left])")
      PREHEAT_ROW(1, "(%[left], %[stride])")
      PREHEAT_ROW(2, "(%[left], %[stride], 2)")
      PREHEAT_ROW(3, "(%[left], %[stride3])")
      PREHEAT_ROW(4, "(%[left], %[stride], 4)")
      PREHEAT_ROW(5, "(%[left], %[stride5])")
      "add $4, %[left]\n"
      "add $32, %[weights]\n"
      "cmp %[weights], %[end]\n"
      "jne 1b"
      : PREHEAT_SUMS(0), PREHEAT_SUMS(1), PREHEAT_SUMS(2), PREHEAT_SUMS(3), PREHEAT_SUMS(4), PREHEAT_SUMS(5),
        [left] "+&r"(left), [weights] "+&r"(weights)
      : [stride] "r"(stride), [stride3] "r"(3 * stride), [stride5] "r"(5 * stride), [end] "r"(end), [count] "n"(kCount)
      : "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory");
  // clang-format on
}

void StoreFirst(int8_t* to, __m128i numbers, int64_t count) {
  if (__builtin_expect(count >= kColumns, 1)) return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), numbers);
  if ((count & 8) != 0) {
    _mm_storeu_si64(to, numbers);
    numbers = _mm_srli_si128(numbers, 8);
  }
  auto rest = static_cast<uint64_t>(_mm_cvtsi128_si64(numbers));
  for (int64_t i = count & 8; i < count; ++i, rest >>= 8) to[i] = static_cast<int8_t>(rest);
}

class Rounding {
 public:
  explicit Rounding(const Requantization& to)
      : high_(_mm256_set1_ps(static_cast<float>(to.max - to.zero_point))),
        zero_point_(_mm256_set1_epi16(static_cast<int16_t>(to.zero_point))),
        min_(_mm256_set1_epi8(static_cast<int8_t>(to.min))) {}

  // Gives i16 that are at most the maximum, with four of `first` and then four of `second` in each half.
  __m256i Scale(__m256i first, __m256i second, const std::byte* multipliers) const {
    const auto scale = [&](__m256i sums, const std::byte* by) {
      return _mm256_cvtps_epi32(_mm256_min_ps(_mm256_cvtepi32_ps(sums) * _mm256_castsi256_ps(Load(by)), high_));
    };
    const __m256i steps = _mm256_packs_epi32(scale(first, multipliers), scale(second, multipliers + kVectorBytes));
    return _mm256_adds_epi16(steps, zero_point_);
  }
  // Gives i8, with eight of `first` and then eight of `second` in each half.
  __m256i Narrow(__m256i first, __m256i second) const {
    return _mm256_max_epi8(_mm256_packs_epi16(first, second), min_);
  }

 private:
  __m256 high_;
  __m256i zero_point_;
  __m256i min_;
};

template <int kCount>
void MultiplyRows(const Int8Strip& strip) {
  const Rounding rounding(strip.result);
  const int64_t pairs = (strip.depth + 1) / 2;
  const int64_t left_stride = strip.left_stride;
  const int64_t out_stride = strip.out_stride;
  const std::byte* panel = strip.panels;
  int8_t* out = strip.out;
  for (int64_t columns = strip.columns; columns > 0; columns -= kColumns, out += kColumns) {
    const std::byte* const weights = panel + 2 * kVectorBytes;
    const std::byte* const multipliers = weights + pairs * 2 * kColumns;
    __m256i sums[kRows][2];
    SumPanel<kCount>(strip.left, left_stride, weights, multipliers, sums);
    panel = multipliers + 2 * kVectorBytes;
#pragma GCC unroll 3
    for (int row = 0; row < kCount; row += 2) {
      const bool has_next = row + 1 < kCount;
      const __m256i upper = rounding.Scale(sums[row][0], sums[row][1], multipliers);
      const __m256i lower = has_next ? rounding.Scale(sums[row + 1][0], sums[row + 1][1], multipliers) : upper;
      const __m256i both =
          _mm256_permutevar8x32_epi32(rounding.Narrow(upper, lower), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
      StoreFirst(out + row * out_stride, _mm256_castsi256_si128(both), columns);
      if (has_next) StoreFirst(out + (row + 1) * out_stride, _mm256_extracti128_si256(both, 1), columns);
    }
  }
}

void Multiply(const Int8Strip& strip) {
  static constexpr void (*kByRows[kRows])(const Int8Strip&) = {MultiplyRows<1>, MultiplyRows<2>, MultiplyRows<3>,
                                                               MultiplyRows<4>, MultiplyRows<5>, MultiplyRows<6>};
  kByRows[strip.rows - 1](strip);
}

void Widen(const int8_t* from, int64_t from_stride, int64_t rows, int64_t depth, std::byte* to, int64_t to_stride) {
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    for (int64_t i = 0; i < depth; i += 16) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + 2 * i), LoadWidened(from + i));
    }
  }
}

// For this many taps, or for any number if it is 0.
template <int64_t kTaps>
void Convolve(const Int8DepthwiseRun& given) {
  const Int8DepthwiseRun run = given;  // A copy, which the stores cannot alias.
  const int64_t tap_count = kTaps != 0 ? kTaps : run.tile.taps;
  const int8_t* taps[kTaps != 0 ? kTaps : kMaxInt8DepthwiseTaps];
  for (int64_t tap = 0; tap < tap_count; ++tap) taps[tap] = run.taps[tap];
  const Rounding rounding(run.result);
  for (int64_t output = 0; output < run.outputs; ++output) {
    const std::byte* panel = run.panels;
    int8_t* out = run.out + output * run.out_stride;
    int64_t offset = output * run.step;
    for (int64_t left = run.channels; left > 0; left -= kColumns, offset += kColumns, out += kColumns) {
      __m256i first = Load(panel);
      __m256i second = Load(panel + kVectorBytes);
      panel += 2 * kVectorBytes;
#pragma GCC unroll 5
      for (int64_t tap = 0; tap < tap_count; tap += 2, panel += 2 * kVectorBytes) {
        const __m256i a = LoadWidened(taps[tap] + offset);
        const __m256i b = LoadWidened(taps[tap + 1] + offset);
        first = _mm256_add_epi32(first, _mm256_madd_epi16(_mm256_unpacklo_epi16(a, b), Load(panel)));
        second = _mm256_add_epi32(second, _mm256_madd_epi16(_mm256_unpackhi_epi16(a, b), Load(panel + kVectorBytes)));
      }
      const __m256i scaled = rounding.Scale(first, second, panel);
      panel += 2 * kVectorBytes;
      StoreFirst(out, _mm256_castsi256_si128(_mm256_permute4x64_epi64(rounding.Narrow(scaled, scaled), 0x08)), left);
    }
  }
}

}  // namespace

constexpr Int8Gemm kAvx2Int8Gemm = {{kRows, kColumns, 2, 1, 0}, Multiply, Widen, 2};

void ConvolveInt8DepthwiseAvx2(const Int8DepthwiseRun& run) {
  static_assert(kAvx2DepthwiseChannels == kColumns);
  constexpr int64_t kThreeByThree = 10;
  run.tile.taps == kThreeByThree ? Convolve<kThreeByThree>(run) : Convolve<0>(run);
}

}  // namespace preheat
