#include "kernels/xnnpack/microkernels/int8_microkernels.h"

#include <cstring>

#include "kernels/xnnpack/hardware.h"
#include "xnnpack/config.h"
#include "xnnpack/hardware-config.h"
#include "xnnpack/microparams.h"
#include "xnnpack/pack.h"

#if defined(__x86_64__)
#include <cpuinfo.h>
#endif

namespace preheat {
namespace {

template <typename Tile>
bool SameTile(const Tile& a, const Tile& b) {
  return std::memcmp(&a, &b, sizeof(Tile)) == 0;
}

xnn_qs8_qc8w_conv_minmax_params ParametersFor(xnn_init_qs8_qc8w_conv_minmax_params_fn init, const Requantization& to) {
  xnn_qs8_qc8w_conv_minmax_params parameters;
  init(&parameters, static_cast<int8_t>(to.zero_point), static_cast<int8_t>(to.min), static_cast<int8_t>(to.max));
  return parameters;
}

void Multiply(const Int8Strip& strip) {
  static const xnn_gemm_config* const config = xnn_init_qs8_qc8w_gemm_config();
  const xnn_qs8_qc8w_conv_minmax_params parameters = ParametersFor(config->init.qs8_qc8w, strip.result);
  config->minmax.gemm[strip.rows == 1 ? 0 : config->mr - 1].function[XNN_UARCH_DEFAULT](
      strip.rows, strip.columns, strip.depth, strip.left, strip.left_stride, strip.panels, strip.out, strip.out_stride,
      config->nr, &parameters);
}

Int8Gemm MakeGemm() {
#if defined(__x86_64__)
  if (!cpuinfo_initialize()) return {};  // See hardware.cc.
#endif
  const xnn_gemm_config* config = xnn_init_qs8_qc8w_gemm_config();
  if (config == nullptr) return {};
  const bool unsigned_input = reinterpret_cast<void (*)()>(config->pack_igemm_goki) ==
                              reinterpret_cast<void (*)()>(xnn_pack_qs8_to_qu8_conv_goki_w);
  return {
      {config->mr, config->nr, 1 << config->log2_kr, 1 << config->log2_sr, unsigned_input ? 1 : 0}, Multiply, nullptr};
}

// The smallest that has room for this many taps.
const xnn_dwconv_config* DepthwiseConfig(int64_t taps) {
  const xnn_dwconv_config* configs = xnn_init_qs8_qc8w_dwconv_config();
  for (int i = 0; configs != nullptr && i < XNN_MAX_QC8_DWCONV_UKERNELS; ++i) {
    if (configs[i].primary_tile >= taps && configs[i].last_tile == 0) return &configs[i];
  }
  return nullptr;
}

void Convolve(const Int8DepthwiseRun& run) {
  const xnn_dwconv_config& config = *DepthwiseConfig(run.tile.taps);
  const xnn_qs8_qc8w_conv_minmax_params parameters = ParametersFor(config.init.qs8_qc8w, run.result);
  for (int64_t i = 0; i < run.outputs; ++i) {
    config.minmax.unipass(run.channels, 1, reinterpret_cast<const void**>(const_cast<const int8_t**>(run.taps)),
                          run.panels, run.out + i * run.out_stride, /*input_stride=*/0, /*output_increment=*/0,
                          /*input_offset=*/i * run.step, /*zero=*/nullptr, &parameters);
  }
}

}  // namespace

const Int8Gemm* XnnpackInt8Gemm() {
  static const Int8Gemm gemm = MakeGemm();
  return gemm.multiply != nullptr ? &gemm : nullptr;
}

const Int8Gemm* BestInt8Gemm() {
#if defined(__x86_64__)
  if (HasAvx2() && !HasAvx512() && !xnn_init_hardware_config()->use_x86_avxvnni) return &kAvx2Int8Gemm;
#endif
  return XnnpackInt8Gemm();
}

const Int8Gemm* FindInt8Gemm(const Int8Tile& tile) {
#if defined(__x86_64__)
  if (HasAvx2() && SameTile(tile, kAvx2Int8Gemm.tile)) return &kAvx2Int8Gemm;
#endif
  const Int8Gemm* gemm = XnnpackInt8Gemm();
  return gemm != nullptr && SameTile(tile, gemm->tile) ? gemm : nullptr;
}

Int8DepthwiseTile XnnpackInt8DepthwiseTile(int64_t taps) {
  const xnn_dwconv_config* config = taps > 0 ? DepthwiseConfig(taps) : nullptr;
  return config != nullptr ? Int8DepthwiseTile{config->channel_tile, config->primary_tile, 0} : Int8DepthwiseTile{};
}

Int8DepthwiseTile BestInt8DepthwiseTile(int64_t taps) {
#if defined(__x86_64__)
  if (HasAvx2() && taps > 0 && taps <= kMostInt8DepthwiseTaps) return {kAvx2DepthwiseChannels, RoundUp(taps, 2), 1};
#endif
  return XnnpackInt8DepthwiseTile(taps);
}

Int8Depthwise FindInt8Depthwise(const Int8DepthwiseTile& tile) {
  if (tile.taps < 1) return nullptr;
#if defined(__x86_64__)
  if (tile.paired != 0) return SameTile(tile, BestInt8DepthwiseTile(tile.taps)) ? ConvolveInt8DepthwiseAvx2 : nullptr;
#endif
  return SameTile(tile, XnnpackInt8DepthwiseTile(tile.taps)) ? Convolve : nullptr;
}

}  // namespace preheat
