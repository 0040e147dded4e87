#include "kernels/cpu/gemm/half_weight_loops.h"

#include "kernels/cpu/gemm/store_sums.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {
namespace {

using Vector = Native::Vector;
using Ints = Native::Ints;

constexpr int64_t kLanes = Native::kLanes;
constexpr int64_t kNr = 2 * kLanes;
constexpr int64_t kRowBytes = kNr * sizeof(Float16);
constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kTermsPerLine = kCacheLineBytes / kRowBytes;
constexpr int64_t kPrefetchBytes = kLanes == 16 ? 2048 : 768;

// Converts one row of a panel. For bf16 the vectors get the even and the odd columns, which takes no shuffle.
template <bool kIsBf16>
[[gnu::always_inline]] inline void LoadRow(const std::byte* from, Vector (&to)[2]) {
  if constexpr (kIsBf16) {
    const auto pairs = reinterpret_cast<Ints>(Native::Load(reinterpret_cast<const float*>(from)));
    to[0] = reinterpret_cast<Vector>(pairs << 16);
    to[1] = reinterpret_cast<Vector>(pairs & -65536);
  } else {
    to[0] = Native::LoadF16(from);
    to[1] = Native::LoadF16(from + kRowBytes / 2);
  }
}

// Sends one panel's sums, as LoadRow orders them, to the output.
[[gnu::noinline]] void StorePanel(const GemmArgs& args, bool is_bf16, const float* sums, int64_t column) {
  float ordered[HalfWeightLoops::kMaxRows * kNr];
  for (int64_t i = 0; is_bf16 && i < args.m * kNr; i += kNr) {
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      ordered[i + 2 * lane] = sums[i + lane];
      ordered[i + 2 * lane + 1] = sums[i + kLanes + lane];
    }
  }
  const int64_t columns = args.n - column < kNr ? args.n - column : kNr;
  StoreSumsAt<Native>(is_bf16 ? ordered : sums, kNr, args.m, columns, args.out, 0, column);
}

// Reads kStreams parts of the weights side by side, which gives enough independent sums, and which memory serves
// faster. A stream that has run out repeats the first.
template <bool kIsBf16, int kRows, int kStreams>
[[gnu::noinline]] void MultiplyRows(const GemmArgs& args) {
  const int64_t count = (args.n + kNr - 1) / kNr;
  const int64_t gap = (count + kStreams - 1) / kStreams;
  const int64_t length = args.k;
  const float* rows[kRows];
  PREHEAT_UNROLL
  for (int r = 0; r < kRows; ++r) rows[r] = reinterpret_cast<const float*>(args.lhs + r * args.lhs_stride);
  for (int64_t first = 0; first < gap; ++first) {
    const std::byte* panels[kStreams];
    Vector sums[kStreams][kRows][2];
    PREHEAT_UNROLL
    for (int s = 0; s < kStreams; ++s) {
      panels[s] = args.panels + (first + s * gap < count ? first + s * gap : first) * args.panel_bytes;
      PREHEAT_UNROLL
      for (int r = 0; r < kRows; ++r) LoadRow<kIsBf16>(panels[s], sums[s][r]);
    }
    const auto add_term = [&](int64_t k, bool prefetches) __attribute__((always_inline)) {
      PREHEAT_UNROLL
      for (int s = 0; s < kStreams; ++s) {
        panels[s] += kRowBytes;
        if (prefetches) __builtin_prefetch(panels[s] + kPrefetchBytes);
        Vector weights[2];
        LoadRow<kIsBf16>(panels[s], weights);
        PREHEAT_UNROLL
        for (int i = 0; i < 2 * kRows; ++i) {
          Vector& sum = sums[s][i / 2][i % 2];
          sum = Native::MultiplyAdd(Native::Splat(rows[i / 2][k]), weights[i % 2], sum);
        }
      }
    };
    int64_t k = 0;
    for (; k + kTermsPerLine <= length; k += kTermsPerLine) {
      PREHEAT_UNROLL
      for (int i = 0; i < kTermsPerLine; ++i) add_term(k + i, i == 0);
    }
#pragma GCC unroll 1
    for (; kTermsPerLine > 1 && k < length; ++k) add_term(k, false);

    float spilled[kStreams * kRows * kNr];
    PREHEAT_UNROLL
    for (int i = 0; i < kStreams * kRows * 2; ++i) {
      Native::Store(spilled + i * kLanes, sums[i / 2 / kRows][i / 2 % kRows][i % 2]);
    }
    for (int64_t s = 0; s < kStreams && first + s * gap < count; ++s) {
      StorePanel(args, kIsBf16, spilled + s * kRows * kNr, (first + s * gap) * kNr);
    }
  }
}

template <bool kIsBf16>
void MultiplyHalves(const GemmArgs& args) {
  constexpr int kStreamsOfMany = kLanes == 16 ? 2 : 1;
  if (args.m == 1) return MultiplyRows<kIsBf16, 1, 4>(args);
  if (args.m == 2) return MultiplyRows<kIsBf16, 2, 2>(args);
  (args.m == 3 ? MultiplyRows<kIsBf16, 3, kStreamsOfMany> : MultiplyRows<kIsBf16, 4, kStreamsOfMany>)(args);
}

void PairRows(const std::byte* from, int64_t k, float* to) {
  for (int64_t i = 0; i < kNr; i += kLanes) Native::Store(to + i, Native::LoadBf16(from + i * sizeof(BFloat16)));
  for (; k > 0; k -= 2, from += 2 * kRowBytes) {
    to += kNr;
    PREHEAT_UNROLL
    for (int64_t i = 0; i < kNr; i += kLanes) {
      const std::byte* first = from + kRowBytes + i * sizeof(BFloat16);
      const Ints low = reinterpret_cast<Ints>(Native::LoadBf16(first)) >> 16 & 0xFFFF;
      Native::Store(to + i,
                    reinterpret_cast<Vector>(low | reinterpret_cast<Ints>(Native::LoadBf16(first + kRowBytes))));
    }
  }
}

}  // namespace

#if defined(__aarch64__) || defined(__F16C__) || defined(__AVX512F__)
const HalfWeightLoops HalfWeightLoops::PREHEAT_NATIVE = {kNr, MultiplyHalves<false>, MultiplyHalves<true>, PairRows};
#else
const HalfWeightLoops HalfWeightLoops::PREHEAT_NATIVE = {kNr, nullptr, MultiplyHalves<true>, PairRows};
#endif

}  // namespace preheat
