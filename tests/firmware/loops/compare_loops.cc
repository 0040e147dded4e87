// Firmware that counts the instructions of our loops, and of the microkernels that XNNPACK has for the same work.
#include "kernels/cortex_m/depthwise_loops.h"
#include "kernels/cortex_m/float_loops.h"
#include "kernels/cortex_m/helium_loops.h"
#include "kernels/cortex_m/int8_loops.h"
#include "kernels/cortex_m/paired_loops.h"
#include "xnnpack/dwconv.h"
#include "xnnpack/gemm.h"

extern "C" {
#include "board.h"
#include "tools/firmware/meters.h"
}

namespace preheat::cortex {
namespace {

constexpr Index kChannels = 64;
constexpr Index kTaps = 9;
constexpr Requantization kWholeRange = {0, INT8_MIN, INT8_MAX};

// Without an FPU, the instruction count depends on the values, so all data must be plausible as sums and multipliers.
int8_t numbers[kTaps * kChannels];
float floats[2048];
int8_t results[2 * kChannels];
float float_results[kChannels];

template <typename Work>
void Count(const char* name, const Work& work) {
  constexpr int kRounds = 100;
  const uint64_t start = read_clock();
  for (int round = 0; round < kRounds; ++round) work();
  board_print_number(name, ticks_to_instructions(read_clock() - start) / kRounds, "\n");
}

void CompareProducts(const xnn_qs8_qc8w_conv_minmax_params& params) {
  board_print("int8 product of 2 pixels, 64 channels to 64\n");
  const auto xnnpack = [&](auto microkernel) {
    return [&, microkernel] {
      microkernel(2, kChannels, kChannels, numbers, kChannels, floats, results, kChannels, 2, &params);
    };
  };
  Count("  XNNPACK 2x2 scalar    ", xnnpack(xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_2x2__scalar_imagic));
#if PREHEAT_SIMD32
  Count("  XNNPACK 2x2c4 SIMD32  ", xnnpack(xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_2x2c4__armsimd32));
  const auto* panels = reinterpret_cast<const std::byte*>(floats);
  const RowTile<int8_t> tile{2, numbers, kChannels, results, kChannels, panels, kChannels, kChannels};
  Pair widened[kChannels];
  Count("  ours, SIMD32          ", [&] { MultiplyTwoPixels(tile, Saturator(0), widened); });
  Count("  ours, paired          ", [&] { MultiplyPaired(tile, 0, false, widened); });
#endif
#ifdef __ARM_FEATURE_MVE
  Count("  ours, Helium          ", [&] { MultiplyWithHelium(tile, kWholeRange); });
#endif
}

void CompareDepthwise(const xnn_qs8_qc8w_conv_minmax_params& params) {
  Tap taps[kTaps];
  const int8_t* pointers[kTaps];
  const float* float_pointers[kTaps];
  for (int i = 0; i < kTaps; ++i) {
    taps[i] = {i * kChannels, i * 4};
    pointers[i] = numbers + taps[i].x;
    float_pointers[i] = floats + taps[i].x;
  }
  const auto* panels = reinterpret_cast<const int32_t*>(floats);

  board_print("int8 depthwise 3x3 of 1 pixel, 64 channels\n");
  const auto xnnpack = [&](auto microkernel) {
    return [&, microkernel] { microkernel(kChannels, 1, pointers, panels, results, 0, 0, 0, nullptr, &params); };
  };
  Count("  XNNPACK 9p1c          ", xnnpack(xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_9p1c__scalar_imagic));
  Count("  XNNPACK 9p2c          ", xnnpack(xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_9p2c__scalar_imagic));
  Count("  XNNPACK 9p4c          ", xnnpack(xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_9p4c__scalar_imagic));
  const DepthwisePixel<int8_t> pixel{numbers, taps, taps + kTaps, panels, kTaps, kChannels, results};
  Count("  ours                  ", [&] { ComputeDepthwise(pixel, 3, Saturator(0)); });
  [[maybe_unused]] const auto by_groups = [&](int32_t lanes, void (*compute)(const DepthwiseRun&)) {
    return [=] {
      const TapGroup row = {3 * kChannels, 3 * lanes, 3};
      TapGroup groups[] = {{0, 0, 3}, row, row, {lanes - 6 * kChannels, 3 * lanes, 0}};
      compute({0, groups, numbers, panels, results, kChannels, 1, 0, 0, kChannels, 3, INT8_MIN, INT8_MAX});
    };
  };
#if PREHEAT_SIMD32
  Count("  ours, SIMD32 groups   ", by_groups(4, ComputeRunWithSimd32));
#endif
#ifdef __ARM_FEATURE_MVE
  Count("  ours, Helium, 8 lanes ", by_groups(8, ComputeRunWithHelium));
  Count("  ours, Helium, 4 lanes ", [&] { ComputeDepthwiseWithHelium(pixel, 3, kWholeRange); });
#endif

  board_print("f32 depthwise 3x3 of 1 pixel, 64 channels\n");
  const xnn_f32_default_params none{};
  Count("  XNNPACK 9p1c          ", [&] {
    xnn_f32_dwconv_ukernel_9p1c__scalar_acc2(kChannels, 1, float_pointers, floats, float_results, 0, 0, 0, nullptr,
                                             &none);
  });
  const DepthwisePixel<float> float_pixel{floats, taps, taps + kTaps, panels, kTaps, kChannels, float_results};
  Count("  ours                  ", [&] { ComputeDepthwise(float_pixel); });
}

void Compare() {
  // All bytes of the fill are equal, since XNNPACK's depthwise weights put multipliers at unaligned addresses.
  std::memset(floats, 0x33, sizeof(floats));
  for (size_t i = 0; i < sizeof(numbers); ++i) numbers[i] = static_cast<int8_t>(i * 37);
  xnn_qs8_qc8w_conv_minmax_params params{};
  params.fp32_scalar = {0, INT8_MIN, INT8_MAX};
  CompareProducts(params);
  CompareDepthwise(params);
}

}  // namespace
}  // namespace preheat::cortex

int main() {
  start_clock();
  preheat::cortex::Compare();
  return 0;
}
