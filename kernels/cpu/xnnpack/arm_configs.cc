// On Arm these stand in for XNNPACK's configs, which would link hundreds of microkernels and start cpuinfo. They fill
// in only the fields that our kernels read. cmake/recipes/xnnpack_arm compiles what is named here.
#include "kernels/cpu/features/hardware.h"

#if PREHEAT_ARM
#include "xnnpack/config.h"
#include "xnnpack/dwconv.h"
#include "xnnpack/lut.h"
#include "xnnpack/microparams-init.h"
#include "xnnpack/raddstoreexpminusmax.h"
#include "xnnpack/reduce.h"
#include "xnnpack/transpose.h"
#include "xnnpack/vbinary.h"
#include "xnnpack/vcvt.h"

#if defined(__aarch64__)
#define BY_WIDTH(for_64_bits, for_32_bits) for_64_bits
#else
#define BY_WIDTH(for_64_bits, for_32_bits) for_32_bits
#endif

namespace {

// XNNPACK keeps its microkernels under more general types than they are declared with.
template <typename To, typename From>
To As(From function) {
  return reinterpret_cast<To>(reinterpret_cast<void (*)()>(function));
}

template <typename Config>
const Config* IfSupported(const Config& config) {
  return preheat::CheckCpu().ok() ? &config : nullptr;
}

template <typename Microkernel, typename Init>
xnn_binary_elementwise_config Binary(Microkernel microkernel, Init init) {
  return {As<xnn_vbinary_ukernel_fn>(microkernel), nullptr, nullptr, As<xnn_init_binary_params_fn>(init), 0};
}

template <typename Microkernel>
xnn_dwconv_config Depthwise(uint8_t taps, uint8_t channels, Microkernel microkernel) {
  xnn_dwconv_config config{};
  config.minmax.unipass = As<xnn_dwconv_unipass_ukernel_fn>(microkernel);
  config.init.qs8_qc8w =
      BY_WIDTH(xnn_init_qs8_qc8w_conv_minmax_fp32_neonv8_params, xnn_init_qs8_qc8w_conv_minmax_fp32_neon_params);
  config.channel_tile = channels;
  config.primary_tile = taps;
  return config;
}

}  // namespace

// Saved Plans name these tiles. XNNPACK's own choice, mla8, overflows on weights of -128.
const xnn_dwconv_config* xnn_init_qs8_qc8w_dwconv_config() {
  static const xnn_dwconv_config configs[XNN_MAX_QC8_DWCONV_UKERNELS] = {
      Depthwise(9, 16,
                BY_WIDTH(xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_9p16c__neonv8_mul8_ld128,
                         xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_9p16c__neon_mul8_ld64)),
      BY_WIDTH(Depthwise(25, 16, xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_25p16c__neonv8_mul8_ld128),
               Depthwise(25, 8, xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_25p8c__neon_mul8_ld64))};
  return IfSupported(configs[0]);
}

const xnn_binary_elementwise_config* xnn_init_qs8_vadd_config() {
  static const auto config = Binary(xnn_qs8_vadd_minmax_ukernel__neon_ld64_u16, xnn_init_qs8_add_minmax_scalar_params);
  return IfSupported(config);
}

// XNNPACK's own choice rounds halves upwards.
const xnn_binary_elementwise_config* xnn_init_qs8_vmul_config() {
  static const auto config = Binary(
      BY_WIDTH(xnn_qs8_vmul_minmax_fp32_ukernel__neonv8_ld64_u16, xnn_qs8_vmul_minmax_fp32_ukernel__neon_ld64_u16),
      xnn_init_qs8_mul_minmax_scalar_params);
  return IfSupported(config);
}

const xnn_unary_elementwise_config* xnn_init_f16_to_f32_cvt_config() {
  constexpr auto kNative = xnn_f16_f32_vcvt_ukernel__neonfp16_u16;
  static const xnn_unary_elementwise_config config{
      As<xnn_vunary_ukernel_fn>(
          BY_WIDTH(kNative, preheat::HasHalfConversions() ? kNative : xnn_f16_f32_vcvt_ukernel__neon_int16_u16)),
      nullptr};
  return IfSupported(config);
}

const xnn_unary_elementwise_config* xnn_init_f32_to_f16_cvt_config() {
  constexpr auto kNative = xnn_f32_f16_vcvt_ukernel__neonfp16_u16;
  static const xnn_unary_elementwise_config config{
      As<xnn_vunary_ukernel_fn>(
          BY_WIDTH(kNative, preheat::HasHalfConversions() ? kNative : xnn_f32_f16_vcvt_ukernel__neon_u8)),
      nullptr};
  return IfSupported(config);
}

const xnn_rmax_config* xnn_init_f32_rmax_config() {
  static const xnn_rmax_config config{As<xnn_rmax_ukernel_fn>(xnn_f32_rmax_ukernel__neon_u16_acc4), {}};
  return IfSupported(config);
}

const xnn_raddstoreexpminusmax_config* xnn_init_f32_raddstoreexpminusmax_config() {
  static const auto config = [] {
    xnn_raddstoreexpminusmax_config made{};
    made.ukernel =
        As<xnn_raddstoreexpminusmax_ukernel_fn>(BY_WIDTH(xnn_f32_raddstoreexpminusmax_ukernel__neonfma_rr1_p5_u16_acc2,
                                                         xnn_f32_raddstoreexpminusmax_ukernel__neon_rr2_p5_u8_acc2));
    return made;
  }();
  return IfSupported(config);
}

const xnn_x8_lut_config* xnn_init_x8_lut_config() {
  static const xnn_x8_lut_config config{
      BY_WIDTH(xnn_x8_lut_ukernel__aarch64_neon_tbx128x4_u64, xnn_x8_lut_ukernel__scalar_u4)};
  return IfSupported(config);
}

const xnn_transpose_config* xnn_init_transpose_config() {
  static const auto config = [] {
    using Function = xnn_transposec_ukernel_fn;
    xnn_transpose_config made{};
    made.x8.const_size_ukernel = As<Function>(xnn_x8_transposec_ukernel__16x16_reuse_dec_zip_neon);
    made.x16.const_size_ukernel = As<Function>(xnn_x16_transposec_ukernel__8x8_reuse_dec_zip_neon);
    made.x32.const_size_ukernel = As<Function>(BY_WIDTH(xnn_x32_transposec_ukernel__4x4_aarch64_neon_tbl128,
                                                        xnn_x32_transposec_ukernel__4x4_reuse_dec_zip_neon));
    return made;
  }();
  return IfSupported(config);
}
#endif
