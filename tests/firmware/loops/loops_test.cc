// Firmware that checks the loops which a host cannot run against plain arithmetic, on odd sizes and addresses.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>

#include "kernels/cortex_m/helium_loops.h"
#include "kernels/cortex_m/int8_loops.h"

extern "C" {
#include "board.h"
}

namespace preheat::cortex {
namespace {

constexpr int kMaxFilters = 11;
constexpr int kMaxK = 50;
constexpr int kResultStep = kMaxFilters + 2;
constexpr int8_t kUntouched = 0x55;

uint32_t random_state = 1;

int Between(int low, int high) {
  random_state = random_state * 1664525 + 1013904223;
  return low + static_cast<int>((random_state >> 8) % static_cast<uint32_t>(high - low + 1));
}

struct Problem {
  explicit Problem(bool whole_range) {
    if (!whole_range) to = {to.zero_point, Between(-128, -30), Between(30, 127)};
    // Powers of two make ties, and huge multipliers overflow the conversion.
    const float usual = Between(0, 3) == 0 ? 0x1p-8F : static_cast<float>(Between(1, 999)) * 1e-5F;
    for (int filter = 0; filter < filters; ++filter) {
      biases[filter] = Between(-9000, 9000);
      multipliers[filter] = Between(0, 9) == 0 ? 1e9F : usual;
      for (int8_t& weight : weights[filter]) weight = static_cast<int8_t>(Between(-128, 127));
    }
    for (int8_t& number : inputs) number = static_cast<int8_t>(Between(-128, 127));
    std::fill(results, std::end(results), kUntouched);
  }

  // Packs the weights in the layout that panels.h describes.
  void Pack(const PanelShape& shape) {
    auto* next = reinterpret_cast<int8_t*>(panels);
    const auto append = [&](auto value) {
      std::memcpy(next, &value, sizeof(value));
      next += sizeof(value);
    };
    const auto lanes = static_cast<int>(shape.nr);
    const auto step = static_cast<int>(shape.kr);
    for (int first = 0; first < filters; first += lanes) {
      for (int lane = 0; lane < lanes; ++lane) append(biases[first + lane]);
      for (int start = 0; start < depth; start += step) {
        for (int i = 0; i < lanes * step; ++i) {
          const int k = start + i % step;
          append(k < depth ? weights[first + i / step][k] : int8_t{0});
        }
      }
      for (int lane = 0; lane < lanes; ++lane) append(multipliers[first + lane]);
    }
  }

  // Checks the results against sum_of(pixel, filter), which gives the sum without the bias.
  template <typename Sum>
  void Check(const char* loop, int pixels, const Sum& sum_of) const {
    for (int i = 0; i < 2 * kResultStep; ++i) {
      const int filter = i % kResultStep;
      double expected = kUntouched;
      if (i / kResultStep < pixels && filter < filters) {
        const float steps = static_cast<float>(biases[filter] + sum_of(i / kResultStep, filter)) * multipliers[filter];
        expected = std::clamp<double>(std::rint(steps) + static_cast<float>(to.zero_point), to.min, to.max);
      }
      if (results[i] != expected) board_fail(loop);
    }
  }

  int filters = Between(1, kMaxFilters);
  int depth = Between(1, kMaxK);
  Requantization to = {Between(-128, 127), INT8_MIN, INT8_MAX};
  int32_t biases[kMaxFilters + 3] = {};
  float multipliers[kMaxFilters + 3] = {};
  int8_t weights[kMaxFilters + 3][kMaxK] = {};
  int32_t panels[256];
  int8_t inputs[200];
  int8_t results[2 * kResultStep];
};

template <typename Multiply>
void CheckGemm(const char* loop, const PanelShape& shape, int pixels, bool whole_range, const Multiply& multiply) {
  Problem p(whole_range);
  p.Pack(shape);
  const int8_t* patches = p.inputs + Between(0, 3);
  const int patch_step = Between(1, 70);
  multiply(RowTile<int8_t>{pixels, patches, patch_step, p.results, kResultStep, reinterpret_cast<std::byte*>(p.panels),
                           p.depth, p.filters},
           p.to);
  p.Check(loop, pixels, [&](int pixel, int filter) {
    int sum = 0;
    for (int k = 0; k < p.depth; ++k) sum += patches[pixel * patch_step + k] * p.weights[filter][k];
    return sum;
  });
}

template <typename Compute>
void CheckDepthwise(const char* loop, bool whole_range, const Compute& compute) {
  Problem p(whole_range);
  p.Pack(kWidePanel);
  Tap taps[9];
  const Tap* end = taps + Between(0, 9);
  for (Tap& tap : taps) tap = {Between(0, 150), 4 * Between(0, p.depth - 1)};
  const int zero_point = Between(-128, 127);
  compute(DepthwisePixel<int8_t>{p.inputs, taps, end, p.panels, p.depth, p.filters, p.results}, zero_point, p.to);
  p.Check(loop, 1, [&](int /*pixel*/, int filter) {
    int sum = 0;
    for (const Tap* tap = taps; tap != end; ++tap) {
      sum += (p.inputs[tap->x + filter] - zero_point) * p.weights[filter][tap->weight / 4];
    }
    return sum;
  });
}

void CheckEachLoop() {
  CheckGemm("MultiplyOnePixel", kSimd32Panel, 1, false, MultiplyOnePixel);
  CheckGemm("MultiplyTwoPixels", kSimd32Panel, 2, true, [](const RowTile<int8_t>& tile, const Requantization& to) {
    Pair widened[kMaxK + 3];
    MultiplyTwoPixels(tile, Saturator(to.zero_point), widened);
  });
  CheckGemm("MultiplyWithHelium", kHeliumPanel, Between(1, 2), false, MultiplyWithHelium);
  CheckDepthwise("ComputeDepthwise", true, [](const auto& pixel, int zero_point, const Requantization& to) {
    ComputeDepthwise(pixel, zero_point, Saturator(to.zero_point));
  });
  CheckDepthwise("ComputeDepthwiseWithHelium", false, ComputeDepthwiseWithHelium);
}

}  // namespace
}  // namespace preheat::cortex

int main() {
  for (int round = 0; round < 300; ++round) preheat::cortex::CheckEachLoop();
  board_print("The loops are right\n");
  return 0;
}
