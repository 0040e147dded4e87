// Estimates which form of a conv is fastest on a CPU, from its caches and its microkernels' peak rates.
#pragma once

#include <vector>

#include "kernels/cpu/conv/winograd_conv.h"
#include "prepare/targets/cpu/pack_weights.h"

namespace preheat {

// The forms that can compute a packable node in f32 or f16 arithmetic, from the fastest to the slowest. There is at
// least one.
std::vector<GemmForm> FormsByCost(const Node& node, CpuFeatures cpu, GemmType type);

// What a conv takes in a form: the cycles of a core that never misses a cache, and the weights that it must fetch.
struct ConvWork {
  double cycles;
  double weights;
};
ConvWork WorkOfConv(const Node& node, const GemmForm& form);

// The blocks with which a conv by Winograd's method fetches least from beyond the level 2 cache.
WinogradBlocks CheapestWinogradBlocks(const Node& node, const GemmForm& form);

}  // namespace preheat
