#include "cli/peak.h"

#include <algorithm>
#include <chrono>

#include "kernels/cpu/gemm/microkernels.h"
#include "runtime/tensor.h"

namespace preheat::cli {

double PeakGflopsOfOneCore() {
  using Clock = std::chrono::steady_clock;
  constexpr int64_t kDepth = 160;
  constexpr int kStrips = 200;
  alignas(kAlignment) const float zeros[(kDepth + 2) * kMaxTileColumns] = {};
  float out[kMaxTileRows * kMaxTileColumns];
  const Microkernels& microkernels = BestMicrokernels();
  Strip strip;
  strip.rows = microkernels.tile.rows;
  strip.columns = microkernels.tile.columns;
  strip.depth = strip.left_stride = kDepth;
  strip.left = strip.panels = zeros;
  strip.panel_stride = (kDepth + 1) * strip.columns;
  strip.to = {out, kMaxTileColumns};

  std::chrono::duration<double, std::nano> least = std::chrono::hours(1);
  for (const Clock::time_point end = Clock::now() + std::chrono::milliseconds(50); Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < kStrips; ++i) microkernels.multiply(strip);
    least = std::min<decltype(least)>(least, Clock::now() - start);
  }
  return static_cast<double>(strip.rows * strip.columns * kDepth * kStrips * 2) / least.count();
}

}  // namespace preheat::cli
