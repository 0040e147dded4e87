// For CPUs with AVX-512. As in int8_avx2.cc a lane of sums is a column, which counts most where the depth is small. The
// instructions of VNNI are in assembly, so that the file needs no flag for them.
//
// Nothing here may call an inline function that other files use too. See loops.h.
#pragma GCC diagnostic ignored "-Wuninitialized"  // GCC 12 warns of its own intrinsics.
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "kernels/cpu/gemm/int8_microkernels.h"

namespace preheat {
namespace {

constexpr int kRows = 8;
constexpr int64_t kColumns = 32;
constexpr int64_t kVectorBytes = 64;

__m512i Load(const void* from) { return _mm512_loadu_si512(from); }

// Of unsigned and signed bytes, in fours.
__m512i AddByteProducts(__m512i sums, __m512i left, __m512i right) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
  return sums;
}

__m512i AddPairProducts(__m512i sums, __m512i left, __m512i right) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(left), "vm"(right));
  return sums;
}

void StoreFirst(int8_t* to, __m256i numbers, int64_t count) {
  if (__builtin_expect(count >= kColumns, 1)) return _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), numbers);
  _mm256_mask_storeu_epi8(to, (1U << count) - 1, numbers);
}

class Rounding {
 public:
  explicit Rounding(const Requantization& to)
      : high_(_mm512_set1_ps(static_cast<float>(to.max - to.zero_point))),
        zero_point_(_mm512_set1_epi16(static_cast<int16_t>(to.zero_point))),
        min_(_mm512_set1_epi8(static_cast<int8_t>(to.min))) {}

  // Gives i16 that are at most the maximum, with four of `first` and then four of `second` in each quarter.
  __m512i Scale(__m512i first, __m512i second, const std::byte* multipliers) const {
    const auto scale = [&](__m512i sums, const std::byte* by) {
      return _mm512_cvtps_epi32(_mm512_min_ps(_mm512_cvtepi32_ps(sums) * _mm512_loadu_ps(by), high_));
    };
    return _mm512_adds_epi16(_mm512_packs_epi32(scale(first, multipliers), scale(second, multipliers + kVectorBytes)),
                             zero_point_);
  }
  // Gives i8, with eight of `first` and then eight of `second` in each quarter.
  __m512i Narrow(__m512i first, __m512i second) const {
    return _mm512_max_epi8(_mm512_packs_epi16(first, second), min_);
  }

 private:
  __m512 high_;
  __m512i zero_point_;
  __m512i min_;
};

// Without the second vector, it leaves out the panel's last 16 columns.
template <int kCount, int kVectors>
[[gnu::always_inline]] inline void MultiplyPanel(const Int8Strip& strip, const Rounding& rounding,
                                                 const std::byte* panel, int64_t column) {
  __m512i sums[kCount][kVectors];
#pragma GCC unroll 16
  for (int i = 0; i < kCount * kVectors; ++i)
    sums[i / kVectors][i % kVectors] = Load(panel + i % kVectors * kVectorBytes);
  panel += 2 * kVectorBytes;
  const int64_t stride = strip.left_stride;
  for (const std::byte *left = strip.left, *end = left + strip.depth; left < end;
       left += 4, panel += 2 * kVectorBytes) {
    const __m512i right[] = {Load(panel), Load(panel + (kVectors - 1) * kVectorBytes)};
    __builtin_prefetch(panel + 64 * kVectorBytes, 0, 2);
    __builtin_prefetch(panel + 65 * kVectorBytes, 0, 2);
#pragma GCC unroll 8
    for (int row = 0; row < kCount; ++row) {
      int32_t four = 0;
      __builtin_memcpy(&four, left + row * stride, sizeof(four));
      const __m512i levels = _mm512_set1_epi32(four);
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) sums[row][v] = AddByteProducts(sums[row][v], levels, right[v]);
    }
  }
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  const int64_t out_stride = strip.out_stride;
  const int64_t columns = strip.columns - column;
  int8_t* out = strip.out + column;
#pragma GCC unroll 4
  for (int row = 0; row < kCount; row += 2, out += 2 * out_stride) {
    const bool has_next = row + 1 < kCount;
    const __m512i upper = rounding.Scale(sums[row][0], sums[row][kVectors - 1], panel);
    const __m512i lower = has_next ? rounding.Scale(sums[row + 1][0], sums[row + 1][kVectors - 1], panel) : upper;
    const __m512i both = _mm512_permutexvar_epi32(order, rounding.Narrow(upper, lower));
    StoreFirst(out, _mm512_castsi512_si256(both), columns);
    if (has_next) StoreFirst(out + out_stride, _mm512_extracti64x4_epi64(both, 1), columns);
  }
}

template <int kCount>
[[gnu::noinline]] void Multiply(const Int8Strip& strip) {
  if constexpr (kCount > 1) {
    if (strip.rows < kCount) return Multiply<kCount - 1>(strip);
  }
  const Rounding rounding(strip.result);
  const int64_t panel_bytes = ((strip.depth + 3) / 4 + 2) * 2 * kVectorBytes;
  const std::byte* panel = strip.panels;
  int64_t column = 0;
  for (; strip.columns - column > kColumns / 2; column += kColumns, panel += panel_bytes) {
    MultiplyPanel<kCount, 2>(strip, rounding, panel, column);
  }
  if (column < strip.columns) MultiplyPanel<kCount, 1>(strip, rounding, panel, column);
}

// Adds 128.
void MakeUnsigned(const int8_t* from, int64_t from_stride, int64_t rows, int64_t depth, std::byte* to,
                  int64_t to_stride) {
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    for (int64_t i = 0; i < depth; i += Int8Gemm::kConversionStep) {
      const __m256i numbers = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + i));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), numbers ^ _mm256_set1_epi8(INT8_MIN));
    }
  }
}

__m512i LoadWidened(const int8_t* from) {
  return _mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}

// For this many taps, or for any number if it is 0. A panel's weights then stay in registers for all outputs.
template <int64_t kTaps>
void Convolve(const Int8DepthwiseRun& given) {
  const Int8DepthwiseRun run = given;  // A copy, which the stores cannot alias.
  const int64_t tap_count = kTaps != 0 ? kTaps : run.tile.taps;
  const int8_t* taps[kTaps != 0 ? kTaps : kMaxInt8DepthwiseTaps];
  for (int64_t tap = 0; tap < tap_count; ++tap) taps[tap] = run.taps[tap];
  const Rounding rounding(run.result);
  const __m512i order = _mm512_setr_epi64(0, 2, 4, 6, 0, 0, 0, 0);
  const std::byte* panel = run.panels;
  for (int64_t channel = 0; channel < run.channels; channel += kColumns, panel += (4 + tap_count) * kVectorBytes) {
    __m512i held[kTaps + 2];
#pragma GCC unroll 12
    for (int i = 0; i < kTaps + 2; ++i) held[i] = Load(panel + i * kVectorBytes);
    const auto weights = [&](int64_t i) { return kTaps != 0 ? held[2 + i] : Load(panel + (2 + i) * kVectorBytes); };
    int8_t* out = run.out + channel;
    for (int64_t output = 0, offset = channel; output < run.outputs;
         ++output, offset += run.step, out += run.out_stride) {
      __m512i first = held[0];
      __m512i second = held[1];
#pragma GCC unroll 5
      for (int64_t tap = 0; tap < tap_count; tap += 2) {
        const __m512i a = LoadWidened(taps[tap] + offset);
        const __m512i b = LoadWidened(taps[tap + 1] + offset);
        first = AddPairProducts(first, _mm512_unpacklo_epi16(a, b), weights(tap));
        second = AddPairProducts(second, _mm512_unpackhi_epi16(a, b), weights(tap + 1));
      }
      const __m512i scaled = rounding.Scale(first, second, panel + (2 + tap_count) * kVectorBytes);
      StoreFirst(out, _mm512_castsi512_si256(_mm512_permutexvar_epi64(order, rounding.Narrow(scaled, scaled))),
                 run.channels - channel);
    }
  }
}

}  // namespace

constexpr Int8Gemm kVnniInt8Gemm = {{kRows, kColumns, 4, 1, 1}, Multiply<kRows>, MakeUnsigned, 1};

void ConvolveInt8DepthwiseVnni(const Int8DepthwiseRun& run) {
  static_assert(kVnniDepthwiseChannels == kColumns);
  constexpr int64_t kThreeByThree = 10;
  run.tile.taps == kThreeByThree ? Convolve<kThreeByThree>(run) : Convolve<0>(run);
}

}  // namespace preheat
