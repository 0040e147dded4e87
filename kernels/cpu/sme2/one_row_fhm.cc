// This file has compiler flags of its own, and so must call no inline library function.
#include "kernels/cpu/gemm/arm_requantizer.h"
#include "kernels/cpu/gemm/store_sums.h"
#include "kernels/cpu/simd/baseline.h"
#include "kernels/cpu/sme2/one_row.h"

namespace preheat {
namespace {

constexpr int kColumns = 32;
constexpr int kVectors = kColumns / 4;
constexpr int64_t kWordsBytes = 4 * kColumns;  // A word for each column: a step of weights, or the biases or scales.
constexpr int64_t kPrefetchBytes = 1024;

using Floats = Baseline::Vector[1][kVectors];
using Integers = int32x4_t[kVectors];

int8x16_t BytesAt(const std::byte* from, int vector) {
  return vld1q_s8(reinterpret_cast<const int8_t*>(from) + 16 * vector);
}
int32x4_t IntegersAt(const std::byte* from, int vector) { return vreinterpretq_s32_s8(BytesAt(from, vector)); }
float32x4_t FloatsAt(const std::byte* from, int vector) { return vreinterpretq_f32_s8(BytesAt(from, vector)); }

template <typename Visit>
[[gnu::always_inline]] inline void ForEachVector(const Visit& visit) {
  PREHEAT_UNROLL
  for (int v = 0; v < kVectors; ++v) visit(v);
}

template <typename Visit>
[[gnu::always_inline]] inline void ForEachPanel(const GemmArgs& args, const Visit& visit) {
  const std::byte* panel = args.panels;
  for (int64_t column = 0; column < args.n; column += kColumns, panel += args.panel_bytes) visit(panel, column);
}

// Calls visit(lhs, weights) for each kWordsBytes of weights, which meet `lhs_step` bytes of the row.
template <typename Visit>
[[gnu::always_inline]] inline void ForEachStep(const std::byte* lhs, int64_t lhs_bytes, int64_t lhs_step,
                                               const std::byte* weights, const Visit& visit) {
  for (const std::byte* end = lhs + lhs_bytes; lhs < end; lhs += lhs_step, weights += kWordsBytes) {
    __builtin_prefetch(weights + kPrefetchBytes);
    __builtin_prefetch(weights + kPrefetchBytes + kWordsBytes / 2);
    visit(lhs, weights);
  }
}

uint32_t WordAt(const std::byte* lhs) {
  uint32_t word = 0;
  std::memcpy(&word, lhs, sizeof(word));
  return word;
}

[[gnu::always_inline]] inline void AddBytes(const std::byte* row, int64_t k, const std::byte* from, Integers& sums) {
  ForEachStep(row, k, 4, from, [&](const std::byte* lhs, const std::byte* weights) {
    const int8x16_t x = vreinterpretq_s8_u32(vdupq_n_u32(WordAt(lhs)));
    ForEachVector([&](int v) { sums[v] = vdotq_s32(sums[v], BytesAt(weights, v), x); });
  });
}

// Adds 16 times the products. A column has two bytes for each four weights, so two such steps are zipped into one word.
[[gnu::always_inline]] inline void AddNibbles(const std::byte* row, int64_t k, const std::byte* from, Integers& sums) {
  const auto add = [&](int16x4_t pairs, const std::byte* weights) {
    const int8x8_t low = vreinterpret_s8_s16(vuzp1_s16(pairs, pairs));
    const int8x8_t high = vreinterpret_s8_s16(vuzp2_s16(pairs, pairs));
    ForEachVector([&](int v) {
      const int16x8_t first = vreinterpretq_s16_s8(BytesAt(weights, v / 2));
      const int16x8_t second = vreinterpretq_s16_s8(BytesAt(weights, (kVectors + v) / 2));
      const int8x16_t both = vreinterpretq_s8_s16(v % 2 == 0 ? vzip1q_s16(first, second) : vzip2q_s16(first, second));
      sums[v] = vdotq_lane_s32(sums[v], vshlq_n_s8(both, 4), low, 0);
      sums[v] = vdotq_lane_s32(sums[v], vandq_s8(both, vdupq_n_s8(-16)), high, 0);
    });
  };
  const int64_t steps = (k + 3) / 4;
  ForEachStep(row, steps / 2 * 8, 8, from, [&](const std::byte* lhs, const std::byte* weights) {
    add(vreinterpret_s16_s8(vld1_s8(reinterpret_cast<const int8_t*>(lhs))), weights);
  });
  // A last step on its own is zipped with the scales that follow it, and those are multiplied by zeros.
  if (steps % 2 != 0) add(vcreate_s16(WordAt(row + steps / 2 * 8)), from + steps / 2 * kWordsBytes);
}

// Applies the row's scale and the biases, and stores the results.
[[gnu::always_inline]] inline void FinishDynamic(const GemmArgs& args, const std::byte* panel, int64_t column,
                                                 Floats& totals) {
  const std::byte* biases = panel + args.panel_bytes - kWordsBytes;
  ForEachVector([&](int v) { totals[0][v] = vfmaq_n_f32(FloatsAt(biases, v), totals[0][v], args.row_scales->scale); });
  StoreTile<Baseline>(totals, 1, args.n - column, args.out, Bounds<Baseline>(args.out), 0, column);
}

template <int kBits>
void MultiplyPerChannel(const GemmArgs& args) {
  ForEachPanel(args, [&](const std::byte* panel, int64_t column) {
    Integers sums;
    ForEachVector([&](int v) { sums[v] = vmulq_n_s32(IntegersAt(panel, v), args.row_scales->zero_point); });
    kBits == 4 ? AddNibbles(args.lhs, args.k, panel + kWordsBytes, sums)
               : AddBytes(args.lhs, args.k, panel + kWordsBytes, sums);
    Floats totals;
    ForEachVector([&](int v) {
      const float32x4_t sum = kBits == 4 ? vcvtq_n_f32_s32(sums[v], 4) : vcvtq_f32_s32(sums[v]);
      totals[0][v] = sum * FloatsAt(panel + args.panel_bytes - 2 * kWordsBytes, v);
    });
    FinishDynamic(args, panel, column, totals);
  });
}

}  // namespace

[[gnu::flatten]] void MultiplyF32Row(const GemmArgs& args) {
  ForEachPanel(args, [&](const std::byte* panel, int64_t column) {
    Floats sums;
    ForEachVector([&](int v) { sums[0][v] = FloatsAt(panel, v); });
    ForEachStep(args.lhs, 4 * args.k, 4, panel + kWordsBytes, [&](const std::byte* lhs, const std::byte* weights) {
      const float32x4_t x = vld1q_dup_f32(reinterpret_cast<const float*>(lhs));
      ForEachVector([&](int v) { sums[0][v] = vfmaq_f32(sums[0][v], FloatsAt(weights, v), x); });
    });
    StoreTile<Baseline>(sums, 1, args.n - column, args.out, Bounds<Baseline>(args.out), 0, column);
  });
}

// The sums are in f32, as they are with SME2. A column has a lane for each weight of its pairs.
[[gnu::flatten]] void MultiplyF16Row(const GemmArgs& args) {
  const Output<Float16>& to = args.f16_out;
  ForEachPanel(args, [&](const std::byte* panel, int64_t column) {
    float32x4_t sums[kVectors][2];
    ForEachVector([&](int v) { sums[v][0] = sums[v][1] = vdupq_n_f32(0); });
    ForEachStep(args.lhs, 2 * args.k, 4, panel + kWordsBytes / 2, [&](const std::byte* lhs, const std::byte* weights) {
      const float16x8_t x = vreinterpretq_f16_u32(vdupq_n_u32(WordAt(lhs)));
      ForEachVector([&](int v) {
        const float16x8_t pairs = vreinterpretq_f16_s8(BytesAt(weights, v));
        sums[v][0] = vfmlalq_low_f16(sums[v][0], pairs, x);
        sums[v][1] = vfmlalq_high_f16(sums[v][1], pairs, x);
      });
    });
    // The addend is copied, so that nothing past its end can raise the flag for overflow.
    const size_t bytes = sizeof(Float16) * (args.n - column < kColumns ? args.n - column : kColumns);
    float16_t halves[kColumns] = {};
    if (to.addend != nullptr) std::memcpy(halves, to.addend + column, bytes);
    ForEachVector([&](int v) {
      const float32x4_t bias = vcvt_f32_f16(vld1_f16(reinterpret_cast<const float16_t*>(panel) + 4 * v));
      const float32x4_t sum = vpaddq_f32(sums[v][0], sums[v][1]) + bias + vcvt_f32_f16(vld1_f16(halves + 4 * v));
      vst1_f16(halves + 4 * v, vcvt_f16_f32(Baseline::Clamp(sum, vdupq_n_f32(to.min), vdupq_n_f32(to.max))));
    });
    std::memcpy(to.data + column, halves, bytes);
  });
}

[[gnu::flatten]] void MultiplyInt8Row(const GemmArgs& args) {
  const NeonRequantizer requantizer(args.int8_out.requantization);
  ForEachPanel(args, [&](const std::byte* panel, int64_t column) {
    Integers sums;
    ForEachVector([&](int v) { sums[v] = IntegersAt(panel, v); });
    AddBytes(args.lhs, args.k, panel + kWordsBytes, sums);
    const auto steps = [&](int v) {
      return requantizer.Scale<Scaling::kGeneral>(sums[v], FloatsAt(panel + args.panel_bytes - kWordsBytes, v),
                                                  float32x4_t{});
    };
    int8_t results[kColumns];
    PREHEAT_UNROLL
    for (int v = 0; v < kVectors; v += 4) {
      vst1q_s8(results + 4 * v,
               requantizer.Narrow<Scaling::kGeneral>(steps(v), steps(v + 1), steps(v + 2), steps(v + 3)));
    }
    std::memcpy(args.int8_out.data + column, results, args.n - column < kColumns ? args.n - column : kColumns);
  });
}

[[gnu::flatten]] void MultiplyDynamicInt8Row(const GemmArgs& args) { MultiplyPerChannel<8>(args); }
[[gnu::flatten]] void MultiplyDynamicInt4Row(const GemmArgs& args) { MultiplyPerChannel<4>(args); }

[[gnu::flatten]] void MultiplyBlockwiseInt4Row(const GemmArgs& args) {
  const int64_t group_size = args.format->group_size;
  const auto zero_point = static_cast<float>(args.row_scales->zero_point);
  ForEachPanel(args, [&](const std::byte* panel, int64_t column) {
    Floats totals;
    ForEachVector([&](int v) { totals[0][v] = vmulq_n_f32(FloatsAt(panel, v), zero_point); });
    const std::byte* weights = panel + kWordsBytes;
    for (int64_t first = 0; first < args.k; first += group_size) {
      Integers sums;
      ForEachVector([&](int v) { sums[v] = vdupq_n_s32(0); });
      AddNibbles(args.lhs + first, group_size, weights, sums);
      weights += group_size * kColumns / 2;
      ForEachVector([&](int v) {
        totals[0][v] = vfmaq_f32(totals[0][v], vcvtq_f32_s32(sums[v]), Baseline::LoadBf16(weights + 8 * v));
      });
      weights += kWordsBytes / 2;
    }
    FinishDynamic(args, panel, column, totals);
  });
}

}  // namespace preheat
