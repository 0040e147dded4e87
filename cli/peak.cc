#include "cli/peak.h"

#include <algorithm>
#include <chrono>

#include "kernels/cpu/gemm/microkernels.h"
#include "runtime/tensor.h"

namespace preheat::cli {

double PeakGflopsOfOneCore() {
  using Clock = std::chrono::steady_clock;
  constexpr int64_t kK = 160;
  constexpr int kTiles = 200;
  alignas(kAlignment) const float zeros[(kK + 2) * kMaxTileSide] = {};
  float out[kMaxTileSide * kMaxDirectNr];
  const GemmMicrokernel& microkernel = BestDirectGemm(HostCpuFeatures()).ForThisCore();
  const auto* operands = reinterpret_cast<const std::byte*>(zeros);
  const GemmArgs args{microkernel.mr(),
                      microkernel.nr(),
                      kK,
                      operands,
                      kK * sizeof(float),
                      operands,
                      PanelBytes(microkernel.key.layout, {microkernel.nr(), kK}),
                      {out, kMaxDirectNr}};

  std::chrono::duration<double, std::nano> least = std::chrono::hours(1);
  for (const Clock::time_point end = Clock::now() + std::chrono::milliseconds(50); Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < kTiles; ++i) microkernel.functions->multiply(args);
    least = std::min<decltype(least)>(least, Clock::now() - start);
  }
  return static_cast<double>(args.m * args.n * kK * kTiles * 2) / least.count();
}

}  // namespace preheat::cli
