#include "kernels/cortex_m/int8_loops.h"

namespace preheat::cortex {
namespace {

float FloatAt(const int32_t* word) { return *reinterpret_cast<const float*>(word); }
float Steps(int32_t sum, const int32_t* multiplier) { return static_cast<float>(sum) * FloatAt(multiplier); }

struct Sums {
  int32_t of[4];
};

// Adds the dot products of two widened patches and two filters to sums[patch * 2 + filter], and advances `weights`.
inline void AddPanel(const Pair* widened, const Pair* end, const int32_t*& weights, Sums& sums) {
#if PREHEAT_SIMD32
  // GCC would need 20 instructions where this has 17. The scratch and the panels are aligned, as LDRD requires.
  int32_t a, b, factors, first, second;  // NOLINT(readability-isolate-declaration)
  asm(R"(
    1: ldrd   %[a], %[b], [%[weights]], #8
       ldrd   %[first], %[second], [%[widened]], #8
       sxtb16 %[factors], %[a]
       smlad  %[sum0], %[first], %[factors], %[sum0]
       smlad  %[sum2], %[second], %[factors], %[sum2]
       sxtb16 %[factors], %[b]
       smlad  %[sum1], %[first], %[factors], %[sum1]
       smlad  %[sum3], %[second], %[factors], %[sum3]
       ldrd   %[first], %[second], [%[widened]], #8
       sxtb16 %[a], %[a], ror #8
       sxtb16 %[b], %[b], ror #8
       smlad  %[sum0], %[first], %[a], %[sum0]
       smlad  %[sum2], %[second], %[a], %[sum2]
       smlad  %[sum1], %[first], %[b], %[sum1]
       smlad  %[sum3], %[second], %[b], %[sum3]
       cmp    %[widened], %[end]
       bne    1b)"
      : [sum0] "+&r"(sums.of[0]), [sum1] "+&r"(sums.of[1]), [sum2] "+&r"(sums.of[2]), [sum3] "+&r"(sums.of[3]),
        [weights] "+&r"(weights), [widened] "+&r"(widened), [a] "=&r"(a), [b] "=&r"(b), [factors] "=&r"(factors),
        [first] "=&r"(first), [second] "=&r"(second)
      : [end] "r"(end)
      : "cc", "memory");
#else
  for (; widened != end; widened += 4, weights += 2) {
    for (int i = 0; i < 4; ++i) {
      sums.of[i] = AddDot(sums.of[i], widened[i / 2], EvenBytes(weights[i % 2]));
      sums.of[i] = AddDot(sums.of[i], widened[2 + i / 2], OddBytes(weights[i % 2]));
    }
  }
#endif
}

// Adds the products of four channels and their weights, for each of the listed taps.
inline void AddTaps(const int8_t* x, const int8_t* weights, const Tap* tap, const Tap* end, int32_t zero_point,
                    Sums& sums) {
  if (tap == end) return;
#if PREHEAT_SIMD32
  // GCC would need 19 instructions where this has 13.
  int32_t inputs, factors, a, b;  // NOLINT(readability-isolate-declaration)
  asm(R"(
    1: ldrd    %[inputs], %[factors], [%[tap]], #8
       ldr     %[inputs], [%[x], %[inputs]]
       ldr     %[factors], [%[weights], %[factors]]
       sxtab16 %[a], %[offset], %[inputs]
       sxtb16  %[b], %[factors]
       smlabb  %[sum0], %[a], %[b], %[sum0]
       smlatt  %[sum2], %[a], %[b], %[sum2]
       sxtab16 %[a], %[offset], %[inputs], ror #8
       sxtb16  %[b], %[factors], ror #8
       smlabb  %[sum1], %[a], %[b], %[sum1]
       smlatt  %[sum3], %[a], %[b], %[sum3]
       cmp     %[tap], %[end]
       bne     1b)"
      : [sum0] "+&r"(sums.of[0]), [sum1] "+&r"(sums.of[1]), [sum2] "+&r"(sums.of[2]), [sum3] "+&r"(sums.of[3]),
        [tap] "+&r"(tap), [inputs] "=&r"(inputs), [factors] "=&r"(factors), [a] "=&r"(a), [b] "=&r"(b)
      : [x] "r"(x), [weights] "r"(weights), [end] "r"(end), [offset] "r"(PairOf(-zero_point, -zero_point))
      : "cc", "memory");
#else
  for (; tap != end; ++tap) {
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; ++lane) {
      sums.of[lane] = AddProduct(sums.of[lane], x[tap->x + lane] - zero_point, weights[tap->weight + lane]);
    }
  }
#endif
}

}  // namespace

void MultiplyOnePixel(const RowTile<int8_t>& tile, Saturator saturate) {
  const auto* panel = reinterpret_cast<const int32_t*>(tile.panels);
  const int8_t* const end = tile.patches + tile.k;
  for (Index filter = 0; filter < tile.filters; filter += 2, panel += 2) {
    int32_t first = panel[0];
    int32_t second = panel[1];
    panel += 2;
    for (const int8_t* x = tile.patches; x < end; x += 4, panel += 2) {
      const Pair even = EvenBytes(LoadUnaligned<int32_t>(x));
      const Pair odd = OddBytes(LoadUnaligned<int32_t>(x));
      first = AddDot(AddDot(first, even, EvenBytes(panel[0])), odd, OddBytes(panel[0]));
      second = AddDot(AddDot(second, even, EvenBytes(panel[1])), odd, OddBytes(panel[1]));
    }
    tile.results[filter] = saturate(Steps(first, panel));
    if (filter + 1 < tile.filters) tile.results[filter + 1] = saturate(Steps(second, panel + 1));
  }
}

void MultiplyTwoPixels(const RowTile<int8_t>& tile, Saturator saturate, Pair* widened) {
  Pair* end = widened;
  const int8_t* patch = tile.patches;
  const Index patch_step = tile.patch_step;
  for (const int8_t* patch_end = patch + tile.k; patch < patch_end; patch += 4, end += 4) {
    const auto first = LoadUnaligned<int32_t>(patch);
    const auto second = LoadUnaligned<int32_t>(patch + patch_step);
    end[0] = EvenBytes(first);
    end[1] = EvenBytes(second);
    end[2] = OddBytes(first);
    end[3] = OddBytes(second);
  }

  const auto* panel = reinterpret_cast<const int32_t*>(tile.panels);
  const Index step = tile.result_step;
  int8_t* results = tile.results;
  for (int8_t* const last = results + tile.filters - 1; results <= last; results += 2, panel += 2) {
    Sums sums = {{panel[0], panel[1], panel[0], panel[1]}};
    panel += 2;
    AddPanel(widened, end, panel, sums);
    const float multipliers[] = {FloatAt(panel), FloatAt(panel + 1)};
    results[0] = saturate(static_cast<float>(sums.of[0]) * multipliers[0]);
    results[step] = saturate(static_cast<float>(sums.of[2]) * multipliers[0]);
    if (results == last) break;
    results[1] = saturate(static_cast<float>(sums.of[1]) * multipliers[1]);
    results[step + 1] = saturate(static_cast<float>(sums.of[3]) * multipliers[1]);
  }
}

void ComputeDepthwise(const DepthwisePixel<int8_t>& pixel, int32_t input_zero_point, Saturator saturate) {
  const int8_t* x = pixel.x;
  const int32_t* panel = pixel.panels;
  int8_t* results = pixel.results;
  for (Index left = pixel.channels; left > 0; left -= 4, x += 4, results += 4, panel += 4) {
    Sums sums = {{panel[0], panel[1], panel[2], panel[3]}};
    panel += 4;
    AddTaps(x, reinterpret_cast<const int8_t*>(panel), pixel.taps, pixel.taps_end, input_zero_point, sums);
    panel += pixel.k;
    results[0] = saturate(Steps(sums.of[0], panel));
    if (left == 1) break;
    results[1] = saturate(Steps(sums.of[1], panel + 1));
    if (left == 2) break;
    results[2] = saturate(Steps(sums.of[2], panel + 2));
    if (left == 3) break;
    results[3] = saturate(Steps(sums.of[3], panel + 3));
  }
}

}  // namespace preheat::cortex
