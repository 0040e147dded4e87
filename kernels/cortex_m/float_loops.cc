#include "kernels/cortex_m/float_loops.h"

#include "kernels/common/long_sum.h"

namespace preheat::cortex {
namespace {

// Uses a fused multiply-add where the core has that instruction, as XNNPACK's microkernels do.
float AddProduct(float sum, float a, float b) {
#ifdef __FP_FAST_FMAF
  return __builtin_fmaf(a, b, sum);
#else
  return sum + a * b;
#endif
}

constexpr Index kLanes = kWidePanel.nr;

// Stores the biases of a panel plus `terms` values of product(term, lane), for up to `room` of its filters.
template <typename Product>
void StoreLongSums(const float* panel, Index terms, const Product& product, Index room, float* results) {
  for (Index lane = 0; lane < std::min(room, kLanes); ++lane) {
    float total = 0;
    float part = panel[lane];
    for (Index term = 0; term < terms; ++term) {
      if (term % kTermsPerCarry == 0) Carry(total, part);
      part += product(term, lane);
    }
    results[lane] = total + part;
  }
}

}  // namespace

void MultiplyWithLongSums(const RowTile<float>& tile) {
  for (Index row = 0; row < tile.count; ++row) {
    const float* x = tile.patches + row * tile.patch_step;
    const auto* panel = reinterpret_cast<const float*>(tile.panels);
    const auto product = [&](Index k, Index lane) { return x[k] * panel[(1 + k) * kLanes + lane]; };
    for (Index first = 0; first < tile.filters; first += kLanes, panel += (1 + tile.k) * kLanes) {
      StoreLongSums(panel, tile.k, product, tile.filters - first, tile.results + row * tile.result_step + first);
    }
  }
}

void ComputeDepthwiseWithLongSums(const DepthwisePixel<float>& pixel) {
  const auto* panel = reinterpret_cast<const float*>(pixel.panels);
  for (Index first = 0; first < pixel.channels; first += kLanes, panel += (1 + pixel.k) * kLanes) {
    const auto product = [&](Index i, Index lane) {
      return pixel.x[first + pixel.taps[i].x + lane] * panel[kLanes + pixel.taps[i].weight + lane];
    };
    StoreLongSums(panel, pixel.taps_end - pixel.taps, product, pixel.channels - first, pixel.results + first);
  }
}

void ComputeDepthwise(const DepthwisePixel<float>& pixel) {
  const auto* panel = reinterpret_cast<const float*>(pixel.panels);
  for (Index first = 0; first < pixel.channels; first += kLanes, panel += (1 + pixel.k) * kLanes) {
    float sums[kLanes] = {panel[0], panel[1], panel[2], panel[3]};
    for (const Tap* tap = pixel.taps; tap != pixel.taps_end; ++tap) {
      const float* x = pixel.x + first + tap->x;
      const float* weights = panel + kLanes + tap->weight;
#pragma GCC unroll 4
      for (Index lane = 0; lane < kLanes; ++lane) sums[lane] = AddProduct(sums[lane], x[lane], weights[lane]);
    }
#pragma GCC unroll 4
    for (Index lane = 0; lane < kLanes; ++lane) {
      if (first + lane < pixel.channels) pixel.results[first + lane] = sums[lane];
    }
  }
}

}  // namespace preheat::cortex
