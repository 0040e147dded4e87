// XNNPACK's GEMM and IGEMM microkernels, behind our interface.
#include <algorithm>

#include "kernels/xnnpack/microkernels/sets.h"
#include "xnnpack/config.h"
#include "xnnpack/hardware-config.h"
#include "xnnpack/microparams.h"

#if defined(__x86_64__) || defined(__i386__)
#include <cpuinfo.h>
#endif

namespace preheat {
namespace {

constexpr size_t Bytes32(int64_t floats) { return static_cast<size_t>(floats) * sizeof(float); }

// The strip's columns from `first` on, with no addend.
void MultiplyColumns(const xnn_gemm_config& config, const Strip& strip, int64_t first, int64_t count,
                     const Destination& to) {
  const float* panels = strip.panels + first / config.nr * strip.panel_stride;
  xnn_f32_minmax_params params;
  config.init.f32(&params, to.low, to.high);
  if (strip.pointers != nullptr) {
    config.minmax.igemm[config.mr - 1].function[XNN_UARCH_DEFAULT](
        strip.rows, count, Bytes32(strip.depth), strip.pieces * config.mr * sizeof(void*),
        reinterpret_cast<const void**>(const_cast<const float**>(strip.pointers)), panels, to.out,
        Bytes32(to.out_stride), Bytes32(config.nr), /*a_offset=*/0, /*zero=*/nullptr, &params);
  } else {
    config.minmax.gemm[strip.is_only_row ? 0 : config.mr - 1].function[XNN_UARCH_DEFAULT](
        strip.rows, count, Bytes32(strip.depth), strip.left, Bytes32(strip.left_stride), panels, to.out,
        Bytes32(to.out_stride), Bytes32(config.nr), &params);
  }
}

void Multiply(const Strip& strip) {
  const xnn_gemm_config& config = *xnn_init_f32_gemm_config();
  const int64_t depth = strip.pieces * strip.depth;
  const bool adjacent_panels = strip.panel_stride == (1 + depth) * config.nr;
  if (depth > 0 && adjacent_panels && strip.to.addend == nullptr) {
    MultiplyColumns(config, strip, 0, strip.columns, strip.to);
    return;
  }
  constexpr int64_t kCapacity = 64;
  float sums[kMaxTileRows * kCapacity];
  const int64_t step = depth > 0 && adjacent_panels ? kCapacity : config.nr;
  for (int64_t first = 0; first < strip.columns; first += step) {
    const int64_t count = std::min(step, strip.columns - first);
    Destination to = strip.to;
    to.out += first;
    if (to.addend != nullptr) to.addend += first;
    if (depth == 0) {  // Only the bias is left.
      kBaselineMicrokernels.deliver(strip.panels + first / config.nr * strip.panel_stride, 0, strip.rows, count, to);
    } else {
      MultiplyColumns(config, strip, first, count, {sums, kCapacity});
      kBaselineMicrokernels.deliver(sums, kCapacity, strip.rows, count, to);
    }
  }
}

// Whether the microkernels' clamp lets NaN through. Those for SSE and for no vectors at all turn it into a bound.
bool KeepsNaN() {
#if defined(__x86_64__) || defined(__i386__)
  // The config also asks cpuinfo for the core's model, which our own hardware config has not made it find out.
  return xnn_init_hardware_config()->use_x86_avx && cpuinfo_initialize();
#elif defined(__aarch64__)
  return true;
#elif defined(__arm__)
  return xnn_init_hardware_config() != nullptr && xnn_init_hardware_config()->use_arm_neon;
#else
  return false;
#endif
}

Microkernels MakeSet() {
  Microkernels set = kBaselineMicrokernels;
  set.multiply = nullptr;
  const xnn_gemm_config* config = KeepsNaN() ? xnn_init_f32_gemm_config() : nullptr;
  // The few that want interleaved panels (kr or sr above 1) cannot take a row in pieces, or only the start of one.
  if (config != nullptr && config->log2_kr == 0 && config->log2_sr == 0 && config->mr <= kMaxTileRows &&
      config->nr >= 4 && kMaxTileColumns % config->nr == 0) {
    set.tile = {config->mr, config->nr};
    set.multiply = Multiply;
  }
  return set;
}

}  // namespace

const Microkernels* XnnpackMicrokernels() {
  static const Microkernels set = MakeSet();
  return set.multiply != nullptr ? &set : nullptr;
}

}  // namespace preheat
