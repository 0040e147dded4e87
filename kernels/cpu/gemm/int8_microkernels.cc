#include "kernels/cpu/gemm/int8_microkernels.h"

#include <cstring>

#include "kernels/cpu/features/hardware.h"
#include "kernels/cpu/xnnpack/gemms.h"
#include "xnnpack/config.h"
#include "xnnpack/hardware-config.h"
#include "xnnpack/microparams.h"

namespace preheat {
namespace {

#if defined(__x86_64__)
bool HasVnni() { return HasAvx512() && xnn_init_hardware_config()->use_x86_avx512vnni; }
#endif

template <typename Tile>
bool SameTile(const Tile& a, const Tile& b) {
  return std::memcmp(&a, &b, sizeof(Tile)) == 0;
}

xnn_qs8_qc8w_conv_minmax_params ParametersFor(xnn_init_qs8_qc8w_conv_minmax_params_fn init, const Requantization& to) {
  xnn_qs8_qc8w_conv_minmax_params parameters;
  init(&parameters, static_cast<int8_t>(to.zero_point), static_cast<int8_t>(to.min), static_cast<int8_t>(to.max));
  return parameters;
}

template <size_t kIndex>
void Multiply(const Int8Strip& strip) {
  static const XnnpackGemm& gemm = XnnpackInt8Gemms()[kIndex];
  const xnn_qs8_qc8w_conv_minmax_params parameters =
      ParametersFor(reinterpret_cast<xnn_init_qs8_qc8w_conv_minmax_params_fn>(gemm.init), strip.result);
  reinterpret_cast<xnn_gemm_ukernel_fn>(strip.rows == 1 ? gemm.one_row : ForThisCore(gemm.all_rows))(
      strip.rows, strip.columns, strip.depth, strip.left, strip.left_stride, strip.panels, strip.out, strip.out_stride,
      gemm.columns, &parameters);
}

template <size_t kIndex>
Int8Gemm MakeGemm() {
  if (kIndex >= XnnpackInt8Gemms().size()) return {};
  const XnnpackGemm& gemm = XnnpackInt8Gemms()[kIndex];
  return {{gemm.rows, gemm.columns, 1 << gemm.log2_depth, 1 << gemm.log2_rotations, gemm.is_unsigned ? 1 : 0},
          Multiply<kIndex>,
          nullptr,
          0};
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

Span<const Int8Gemm> Int8GemmsOfXnnpack() {
  static const Int8Gemm gemms[kMaxXnnpackGemms] = {MakeGemm<0>(), MakeGemm<1>(), MakeGemm<2>()};
  return {gemms, XnnpackInt8Gemms().size()};
}

const Int8Gemm* BestInt8Gemm() {
#if defined(__x86_64__)
  if (HasVnni()) return &kVnniInt8Gemm;
  if (HasAvx2() && !HasAvx512() && !xnn_init_hardware_config()->use_x86_avxvnni) return &kAvx2Int8Gemm;
#endif
  return Int8GemmsOfXnnpack().empty() ? nullptr : Int8GemmsOfXnnpack().data();
}

const Int8Gemm* FindInt8Gemm(const Int8Tile& tile) {
#if defined(__x86_64__)
  if (HasVnni() && SameTile(tile, kVnniInt8Gemm.tile)) return &kVnniInt8Gemm;
  if (HasAvx2() && SameTile(tile, kAvx2Int8Gemm.tile)) return &kAvx2Int8Gemm;
#endif
  for (const Int8Gemm& gemm : Int8GemmsOfXnnpack()) {
    if (SameTile(tile, gemm.tile)) return &gemm;
  }
  return nullptr;
}

Int8DepthwiseTile XnnpackInt8DepthwiseTile(int64_t taps) {
  const xnn_dwconv_config* config = taps > 0 ? DepthwiseConfig(taps) : nullptr;
  return config != nullptr ? Int8DepthwiseTile{config->channel_tile, config->primary_tile, 0} : Int8DepthwiseTile{};
}

Int8DepthwiseTile BestInt8DepthwiseTile(int64_t taps) {
#if defined(__x86_64__)
  if (HasAvx2() && taps > 0 && taps <= kMaxInt8DepthwiseTaps) {
    return {HasVnni() ? kVnniDepthwiseChannels : kAvx2DepthwiseChannels, RoundUp(taps, 2), 1};
  }
#elif PREHEAT_ARM
  if (CheckCpu().ok() && taps <= kMaxInt8DepthwiseTaps && DepthwiseConfig(taps) == nullptr) {
    return {kNeonDepthwiseChannels, taps, 0};
  }
#endif
  return XnnpackInt8DepthwiseTile(taps);
}

Int8Depthwise FindInt8Depthwise(const Int8DepthwiseTile& tile) {
  if (tile.taps < 1) return nullptr;
#if defined(__x86_64__)
  if (tile.paired == 1 && tile.taps % 2 == 0 && tile.taps <= kMaxInt8DepthwiseTaps) {
    if (tile.channels == kVnniDepthwiseChannels && HasVnni()) return ConvolveInt8DepthwiseVnni;
    if (tile.channels == kAvx2DepthwiseChannels && HasAvx2()) return ConvolveInt8DepthwiseAvx2;
  }
#elif PREHEAT_ARM
  if (DepthwiseConfig(tile.taps) == nullptr) {
    return SameTile(tile, BestInt8DepthwiseTile(tile.taps)) ? ConvolveInt8DepthwiseNeon : nullptr;
  }
#endif
  return SameTile(tile, XnnpackInt8DepthwiseTile(tile.taps)) ? Convolve : nullptr;
}

}  // namespace preheat
