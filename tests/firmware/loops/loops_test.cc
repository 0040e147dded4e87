// Firmware that checks the loops which a host cannot run against plain arithmetic, on odd sizes and addresses.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>

#include "kernels/cortex_m/copy_bytes.h"
#include "kernels/cortex_m/depthwise_loops.h"
#include "kernels/cortex_m/helium_loops.h"
#include "kernels/cortex_m/int8_elementwise_loops.h"
#include "kernels/cortex_m/int8_loops.h"
#include "kernels/cortex_m/paired_loops.h"
#include "kernels/cortex_m/pool_loops.h"

extern "C" {
#include "board.h"
}

namespace preheat::cortex {
namespace {

constexpr int kMaxFilters = 11;
constexpr int kMaxK = 1100;
constexpr int kMaxPixels = 3;
constexpr int kMaxLanes = 8;
constexpr int kResultStep = kMaxFilters + 2;
constexpr int8_t kUntouched = 0x55;

uint32_t random_state = 1;

int Between(int low, int high) {
  random_state = random_state * 1664525 + 1013904223;
  return low + static_cast<int>((random_state >> 8) % static_cast<uint32_t>(high - low + 1));
}

int8_t AnyNumber() { return static_cast<int8_t>(Between(-128, 127)); }

Requantization AnyRange(bool is_whole) {
  return {AnyNumber(), is_whole ? INT8_MIN : Between(-128, -30), is_whole ? INT8_MAX : Between(30, 127)};
}

int Clamped(double steps, const Requantization& to) {
  return static_cast<int>(std::clamp<double>(steps + static_cast<double>(to.zero_point), to.min, to.max));
}

// These are too large for the stack.
int8_t weights[kMaxFilters + kMaxLanes][kMaxK];
int32_t panels[4 * kMaxK];
int8_t inputs[kMaxK + 400];
Pair widened[kMaxK];

struct Problem {
  Problem(bool whole_range, PanelFormat panel_format = PanelFormat::kPlain, int k = Between(1, 90))
      : depth(k), to(AnyRange(whole_range)), format(panel_format) {
    // Powers of two make ties, and huge multipliers overflow the conversion.
    const float usual = Between(0, 3) == 0 ? 0x1p-8F : static_cast<float>(Between(1, 999)) * 1e-5F;
    for (int filter = 0; filter < filters; ++filter) {
      biases[filter] = Between(-9000, 9000);
      multipliers[filter] = Between(0, 9) != 0 ? usual : format == PanelFormat::kPlain ? 1e9F : 0.49F;
      std::generate_n(weights[filter], depth, AnyNumber);
    }
    std::generate_n(inputs, depth + 400, AnyNumber);
    std::fill(results, std::end(results), kUntouched);
  }

  int32_t Multiplier(int filter) const {
    return format == PanelFormat::kPlain ? LoadUnaligned<int32_t>(&multipliers[filter])
                                         : static_cast<int32_t>(std::lrint(std::ldexp(multipliers[filter], 32)));
  }
  int8_t Weight(int filter, int k) const { return k < depth ? weights[filter][k] : int8_t{0}; }

  // Packs the weights in the layout that panels.h describes.
  void Pack(const PanelShape& shape) const {
    int32_t* next = panels;
    const auto lanes = static_cast<int>(shape.nr);
    const auto step = static_cast<int>(shape.kr);
    for (int first = 0; first < filters; first += lanes) {
      auto* bytes = reinterpret_cast<int8_t*>(std::copy_n(biases + first, lanes, next));
      for (int start = 0; start < depth; start += step) {
        for (int i = 0; i < lanes * step; ++i) *bytes++ = Weight(first + i / step, start + i % step);
      }
      next = reinterpret_cast<int32_t*>(bytes);
      for (int lane = 0; lane < lanes; ++lane) *next++ = Multiplier(first + lane);
    }
  }

  // The same for the layout of paired_loops.h.
  void PackPaired() const {
    int32_t* next = panels;
    for (int first = 0; first < filters; first += 4) {
      for (int start = 0; start < depth; start += 4) {
        for (int i = 0; i < 4; ++i) {
          const int low = first + i % 2 * 2;
          const auto both = [&](int k) { return 256 * Weight(low + 1, k) + Weight(low, k) + kLowByteOffset; };
          *next++ = PairOf(both(start + i / 2), both(start + i / 2 + 2));
        }
      }
      for (const int low : {first, first + 2}) {
        for (const int32_t word : {biases[low], biases[low + 1], Multiplier(low), Multiplier(low + 1)}) *next++ = word;
      }
    }
  }

  // Checks the results against sum_of(pixel, filter), which gives the sum without the bias.
  template <typename Sum>
  void Check(const char* loop, int pixels, const Sum& sum_of) const {
    for (int i = 0; i < kMaxPixels * kResultStep; ++i) {
      const int filter = i % kResultStep;
      int expected = kUntouched;
      if (i / kResultStep < pixels && filter < filters) {
        const int32_t sum = biases[filter] + sum_of(i / kResultStep, filter);
        expected = Clamped(format == PanelFormat::kPlain ? std::rint(static_cast<float>(sum) * multipliers[filter])
                                                         : std::floor(sum * 0x1p-32 * Multiplier(filter) + 0.5),
                           to);
      }
      if (results[i] != expected) board_fail(loop);
    }
  }

  int filters = Between(1, kMaxFilters);
  int depth;
  Requantization to;
  PanelFormat format;
  int32_t biases[kMaxFilters + kMaxLanes] = {};
  float multipliers[kMaxFilters + kMaxLanes] = {};
  int8_t results[kMaxPixels * kResultStep];
};

template <typename Multiply>
void CheckGemm(const char* loop, Problem& p, int pixels, const Multiply& multiply, int pieces = 1) {
  const int8_t* patches = inputs + Between(0, 3);
  const int patch_step = Between(1, 70);
  const int length = p.depth / pieces;
  const int piece_step = length + Between(0, 50);
  multiply(RowTile<int8_t>{pixels, patches, patch_step, p.results, kResultStep, reinterpret_cast<std::byte*>(panels),
                           p.depth, p.filters, pieces, piece_step},
           p.to);
  p.Check(loop, pixels, [&](int pixel, int filter) {
    int sum = 0;
    for (int k = 0; k < p.depth; ++k) {
      sum += patches[pixel * patch_step + k / length * piece_step + k % length] * weights[filter][k];
    }
    return sum;
  });
}

template <typename Multiply>
void CheckPlainGemm(const char* loop, const PanelShape& shape, int pixels, bool whole_range, const Multiply& multiply) {
  Problem p(whole_range);
  p.Pack(shape);
  CheckGemm(loop, p, pixels, multiply);
}

// A long sum has the largest terms that there are, and a multiplier that keeps it in range.
void CheckPairedGemm(bool long_sums) {
  const int pieces = long_sums ? 1 : Between(1, 3);
  const int k = long_sums ? Between(470, kMaxK - 4) : pieces == 1 ? Between(1, 150) : 4 * pieces * Between(1, 9);
  Problem p(true, PanelFormat::kPaired, k);
  if (long_sums) {
    std::fill_n(inputs, k + 400, INT8_MIN);
    std::fill_n(weights[Between(0, p.filters - 1)], k, Between(0, 1) == 0 ? INT8_MIN : INT8_MAX);
    std::fill_n(p.multipliers, p.filters, 3e-6F);
  }
  p.PackPaired();
  const auto multiply = [&](const RowTile<int8_t>& tile, const Requantization& to) {
    MultiplyPaired(tile, static_cast<int32_t>(to.zero_point), long_sums, widened);
  };
  CheckGemm("MultiplyPaired", p, Between(1, kMaxPixels), multiply, pieces);
}

template <typename Compute>
void CheckDepthwise(const char* loop, bool whole_range, const Compute& compute) {
  Problem p(whole_range);
  p.Pack(kWidePanel);
  Tap taps[9];
  const Tap* end = taps + Between(0, 9);
  for (Tap& tap : taps) tap = {Between(0, 150), 4 * Between(0, p.depth - 1)};
  const int zero_point = Between(-128, 127);
  compute(DepthwisePixel<int8_t>{inputs, taps, end, panels, p.depth, p.filters, p.results}, zero_point, p.to);
  p.Check(loop, 1, [&](int /*pixel*/, int filter) {
    int sum = 0;
    for (const Tap* tap = taps; tap != end; ++tap) {
      sum += (inputs[tap->x + filter] - zero_point) * weights[filter][tap->weight / 4];
    }
    return sum;
  });
}

void CheckDepthwiseRun(const char* loop, const PanelShape& shape, PanelFormat format,
                       void (*compute)(const DepthwiseRun&)) {
  Problem p(format != PanelFormat::kPlain, format, Between(3, 25));
  p.Pack(shape);
  const auto lanes = static_cast<int>(shape.nr);
  // Each item of `places` has a group's own offset in the input, and the number of its first tap.
  TapGroup places[5];
  TapGroup groups[5];
  const int count = Between(0, 4);
  for (int i = 0; i <= count; ++i) {
    places[i] =
        i < count ? TapGroup{Between(0, 150), Between(0, p.depth - 3), Between(1, 3)} : TapGroup{lanes, p.depth, 0};
    const TapGroup before = i > 0 ? places[i - 1] : TapGroup{};
    groups[i] = {places[i].x - before.x, (places[i].weights - before.weights) * lanes, places[i].taps};
  }
  const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
  const DepthwiseRun run{
      narrow(p.to.zero_point), groups,         inputs,      panels,         p.results,   p.filters,
      Between(1, kMaxPixels),  Between(1, 30), kResultStep, Between(1, 30), AnyNumber(), narrow(p.to.min),
      narrow(p.to.max)};
  compute(run);
  p.Check(loop, run.pixels, [&](int pixel, int filter) {
    int sum = 0;
    for (int i = 0; i < count; ++i) {
      for (int tap = 0; tap < places[i].taps; ++tap) {
        const int8_t x = inputs[pixel * run.x_step + places[i].x + tap * run.tap_step + filter];
        sum += (x - run.input_zero_point) * weights[filter][places[i].weights + tap];
      }
    }
    return sum;
  });
}

// run(results) must write `count` numbers that are `step` apart, and nothing else.
template <typename Run, typename Expected>
void CheckSpan(const char* loop, int count, int step, const Run& run, const Expected& expected) {
  int8_t results[140];
  std::fill(results, std::end(results), kUntouched);
  run(results + 1);
  for (int i = -1; i + 1 < static_cast<int>(std::size(results)); ++i) {
    const bool is_written = i >= 0 && i % step == 0 && i / step < count;
    if (results[i + 1] != (is_written ? expected(i / step) : kUntouched)) board_fail(loop);
  }
}

void CheckElementwiseLoops() {
  std::generate_n(inputs, 400, AnyNumber);
  const int count = Between(1, 40);
  const Requantization to = AnyRange(Between(0, 1) == 0);
  const int8_t* a = inputs + Between(0, 3);
  const int8_t* b = inputs + Between(50, 53);

  float floats[44];
  std::fill(floats, std::end(floats), 1e30F);
  DequantizeSpan(a, count, 0.25F, 3, floats);
  for (int i = 0; i <= count; ++i) {
    if (floats[i] != (i < count ? static_cast<float>(a[i] - 3) / 4 : 1e30F)) board_fail("DequantizeSpan");
  }
  floats[Between(0, count - 1)] = Between(0, 1) == 0 ? 1e30F : -INFINITY;
  const int step = Between(1, 3);
  CheckSpan(
      "QuantizeSpan", count, step,
      [&](int8_t* results) {
        QuantizeSpan(floats, count, 2, to, {results, step});
      },
      [&](int i) { return Clamped(std::rint(floats[i] * 2), to); });

  const FixedPointAdd add{Between(0, 600000), Between(-600000, 600000), Between(-5000000, 5000000)};
  CheckSpan(
      "AddSpan", count, 1, [&](int8_t* results) { AddSpan(a, b, count, add, to, results); },
      [&](int i) { return Clamped((add.bias + a[i] * add.a_multiplier + b[i] * add.b_multiplier) >> kAddShift, to); });
  const auto look_up = [&](int8_t* results) {
    LookUpSpan(reinterpret_cast<const uint8_t*>(a), count, reinterpret_cast<const uint8_t*>(b),
               reinterpret_cast<uint8_t*>(results));
  };
  CheckSpan("LookUpSpan", count, 1, look_up, [&](int i) { return b[static_cast<uint8_t>(a[i])]; });
  CheckSpan(
      "CopyBytes", count + 3, 1, [&](int8_t* results) { CopyBytes(a, count + 3, results); },
      [&](int i) { return a[i]; });
  CheckSpan(
      "Fill", count, 1, [&](int8_t* results) { Fill(*a, count, results); }, [&](int /*i*/) { return *a; });

  const Region<int8_t> region{a, Between(1, 3), 50, Between(1, 3), 7, 0};
  int32_t sums[kPoolLanes];
  SumChannels(region, sums);
  const Quad maxima = MaximumOfChannels(region);
  for (int lane = 0; lane < kPoolLanes; ++lane) {
    int8_t largest = INT8_MIN;
    for (int i = 0; i < region.rows * region.columns; ++i) {
      const int8_t number = a[i / region.columns * 50 + i % region.columns * 7 + lane];
      sums[lane] -= number;
      largest = std::max(largest, number);
    }
    if (sums[lane] != 0 || largest != static_cast<int8_t>(maxima >> 8 * lane)) board_fail("a pool's loop");
  }
}

void CheckEachLoop(int round) {
  CheckPlainGemm("MultiplyOnePixel", kSimd32Panel, 1, true, [](const RowTile<int8_t>& tile, const Requantization& to) {
    MultiplyOnePixel(tile, Saturator(to.zero_point));
  });
  CheckPlainGemm("MultiplyTwoPixels", kSimd32Panel, 2, true, [](const RowTile<int8_t>& tile, const Requantization& to) {
    MultiplyTwoPixels(tile, Saturator(to.zero_point), widened);
  });
  CheckPlainGemm("MultiplyWithHelium", kHeliumPanel, Between(1, kMaxPixels), false, MultiplyWithHelium);
  CheckPairedGemm(/*long_sums=*/round % 8 == 0);
  CheckDepthwise("ComputeDepthwise", true, [](const auto& pixel, int zero_point, const Requantization& to) {
    ComputeDepthwise(pixel, zero_point, Saturator(to.zero_point));
  });
  CheckDepthwise("ComputeDepthwiseWithHelium", false, ComputeDepthwiseWithHelium);
  CheckDepthwiseRun("ComputeRunWithSimd32", kWidePanel, PanelFormat::kFixedPoint, ComputeRunWithSimd32);
  CheckDepthwiseRun("ComputeRunWithHelium", kEightLanePanel, PanelFormat::kPlain, ComputeRunWithHelium);
  CheckElementwiseLoops();
}

}  // namespace
}  // namespace preheat::cortex

int main() {
  for (int round = 0; round < 300; ++round) preheat::cortex::CheckEachLoop(round);
  board_print("The loops are right\n");
  return 0;
}
