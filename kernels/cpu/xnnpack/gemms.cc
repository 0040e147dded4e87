#include "kernels/cpu/xnnpack/gemms.h"

#if !PREHEAT_ARM
#include <cpuinfo.h>

#include "xnnpack/config.h"
#include "xnnpack/hardware-config.h"
#include "xnnpack/pack.h"

namespace preheat {
namespace {

// Without rows if there is none.
template <const xnn_gemm_config* (*kConfig)(), bool kDynamic>
XnnpackGemm Describe() {
  // The configs ask cpuinfo for the core's model, which our own hardware config has not made it find out.
  const xnn_gemm_config* config = cpuinfo_initialize() ? kConfig() : nullptr;
  if (config == nullptr) return {};
  const auto function = [&](int rows) {
    return kDynamic ? Untyped(config->minmax.dqgemm[rows - 1].function[XNN_UARCH_DEFAULT])
                    : Untyped(config->minmax.gemm[rows - 1].function[XNN_UARCH_DEFAULT]);
  };
  return {config->mr,
          config->nr,
          config->log2_kr,
          config->log2_sr,
          Untyped(config->init.f32),
          config->pack_gemm_goi_bl != nullptr ? Untyped(config->pack_gemm_goi_bl) : Untyped(config->pack_gemm_goi),
          function(1),
          {function(config->mr)},
          {Untyped(config->minmax.igemm[config->mr - 1].function[XNN_UARCH_DEFAULT])},
          kDynamic ? Untyped(config->pack_gemm_goi) == Untyped(xnn_pack_qs8_qc4uw_gemm_goi_w)
                   : Untyped(config->pack_igemm_goki) == Untyped(xnn_pack_qs8_to_qu8_conv_goki_w)};
}

template <const xnn_gemm_config* (*kConfig)(), bool kDynamic = false>
Span<const XnnpackGemm> Chosen() {
  static const XnnpackGemm gemm = Describe<kConfig, kDynamic>();
  return {&gemm, gemm.rows != 0 ? size_t{1} : 0};
}

}  // namespace

const XnnpackGemm* XnnpackFloatGemm() {
#if defined(__x86_64__) || defined(__i386__)
  // Those for SSE and for no vectors at all do not keep NaN.
  if (CheckCpu().ok() && xnn_init_hardware_config()->use_x86_avx) {
    const Span<const XnnpackGemm> gemms = Chosen<xnn_init_f32_gemm_config>();
    if (!gemms.empty()) return gemms.data();
  }
#endif
  return nullptr;
}

Span<const XnnpackGemm> XnnpackInt8Gemms() { return Chosen<xnn_init_qs8_qc8w_gemm_config>(); }

Span<const XnnpackGemm> XnnpackDynamicGemms(DynamicWeights weights) {
  return weights == DynamicWeights::kBytes     ? Chosen<xnn_init_qd8_f32_qc8w_gemm_config, true>()
         : weights == DynamicWeights::kNibbles ? Chosen<xnn_init_qd8_f32_qc4w_gemm_config, true>()
                                               : Chosen<xnn_init_qd8_f32_qb4w_gemm_config, true>();
}

}  // namespace preheat
#endif
