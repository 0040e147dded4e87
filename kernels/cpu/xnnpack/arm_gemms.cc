// Saved Plans name the layouts in these tables, so none may ever be dropped; its microkernels may be swapped for
// others. The choices for each kind of core are XNNPACK's own, but for the microkernels that add two products in 16
// bits, which overflow on weights of -128. cmake/recipes/xnnpack_arm compiles what is named here.
#include "kernels/cpu/xnnpack/gemms.h"

#if PREHEAT_ARM
#include "xnnpack/gemm.h"
#include "xnnpack/igemm.h"
#include "xnnpack/microparams-init.h"
#include "xnnpack/pack.h"

namespace preheat {
namespace {

using Function = XnnpackGemm::Function;
using ByCore = XnnpackGemm::ByCore;

#define F32(name) Untyped(xnn_f32_gemm_minmax_ukernel_##name)
#define F32_INDIRECT(name) Untyped(xnn_f32_igemm_minmax_ukernel_##name)
#define INT8(name) Untyped(xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_##name)
#define DYNAMIC(weights, name) Untyped(xnn_qd8_f32_##weights##_gemm_minmax_ukernel_##name)

// `usual` on all cores but one kind.
ByCore With(Function usual, CoreKind kind = CoreKind::kOther, Function special = nullptr) {
  ByCore functions;
  functions.fill(usual);
  if (special != nullptr) functions[static_cast<size_t>(kind)] = special;
  return functions;
}

// A table ends with the layout for plain NEON. Before that stands the one for dot products, and then the one for i8mm.
template <size_t kCount>
Span<const XnnpackGemm> Runnable(const XnnpackGemm (&table)[kCount]) {
  const size_t count = !CheckCpu().ok() ? 0 : HasI8mm() && kCount == 3 ? 3 : HasDotProduct() ? 2 : 1;
  return {table + kCount - count, count};
}

// Four rows by sixteen columns of 4-bit weights.
// clang-format off
#define NIBBLES(weights, log2_depth, one_row, all_rows)                                       \
  {4, 16, log2_depth, 0, Untyped(xnn_init_f32_##weights##_minmax_scalar_params),              \
   Untyped(xnn_pack_qs8_##weights##_gemm_goi_w), DYNAMIC(weights, one_row), With(DYNAMIC(weights, all_rows))}
#define NIBBLES_FOR_ALL(weights)                                 \
  NIBBLES(weights, 2, 1x16c4__neondot, 4x16c4__neondot),         \
  NIBBLES(weights, 0, 1x16__neon_mlal_lane, 4x16__neon_mlal_lane)

#if defined(__aarch64__)
#define NIBBLE_TABLE(weights) {NIBBLES(weights, 3, 1x16c8__neoni8mm, 4x16c8__neoni8mm), NIBBLES_FOR_ALL(weights)}

#define F32_BY_CORE(of)                                                                                 \
  {of(6x8__asm_aarch64_neonfma_ld128), of(6x8__asm_aarch64_neonfma_ld128),                              \
   of(6x8__asm_aarch64_neonfma_cortex_a53_prfm), of(6x8__asm_aarch64_neonfma_cortex_a55),               \
   of(6x8__asm_aarch64_neonfma_cortex_a73), of(6x8__asm_aarch64_neonfma_cortex_a75_prfm)}

// Those for one row add in different orders, so all cores share one. It waits for memory anyway.
XnnpackGemm FloatGemm() {
  return {6, 8, 0, 0, Untyped(xnn_init_f32_minmax_scalar_params), nullptr, F32(1x8__asm_aarch64_neonfma_ld128_acc4),
          F32_BY_CORE(F32), F32_BY_CORE(F32_INDIRECT)};
}

Span<const XnnpackGemm> Int8Gemms() {
  const Function init = Untyped(xnn_init_qs8_qc8w_conv_minmax_fp32_neonv8_params);
  static const XnnpackGemm table[] = {
      {4, 16, 3, 0, init, nullptr, INT8(1x16c8__neoni8mm), With(INT8(4x16c8__neoni8mm))},
      {4, 16, 2, 0, init, nullptr, INT8(1x16c4__neondot),
       With(INT8(4x16c4__asm_aarch64_neondot_ld128),
            CoreKind::kCortexA55, INT8(4x16c4__asm_aarch64_neondot_cortex_a55))},
      {4, 16, 0, 0, init, nullptr, INT8(1x16__neonv8_mlal_lane),
       With(INT8(4x16__asm_aarch64_neon_mlal_lane_ld64),
            CoreKind::kCortexA53, INT8(4x16__asm_aarch64_neon_mlal_lane_cortex_a53))}};
  return Runnable(table);
}

Span<const XnnpackGemm> ByteGemms() {
  const Function init = Untyped(xnn_init_f32_minmax_scalar_params);
  const Function pack = Untyped(xnn_pack_qs8_gemm_goi_w);
  static const XnnpackGemm table[] = {
      {4, 16, 3, 0, init, pack, DYNAMIC(qc8w, 1x16c8__neoni8mm), With(DYNAMIC(qc8w, 4x16c8__neoni8mm))},
      {4, 16, 2, 0, init, pack, DYNAMIC(qc8w, 1x16c4__neondot),
       With(DYNAMIC(qc8w, 4x16c4__asm_aarch64_neondot_ld128),
            CoreKind::kCortexA55, DYNAMIC(qc8w, 4x16c4__asm_aarch64_neondot_cortex_a55))},
      {4, 16, 0, 0, init, pack, DYNAMIC(qc8w, 1x16__neon_mlal_lane), With(DYNAMIC(qc8w, 4x16__neon_mlal_lane))}};
  return Runnable(table);
}
#else
#define NIBBLE_TABLE(weights) {NIBBLES_FOR_ALL(weights)}

#define F32_BY_CORE(of)                                                                       \
  {of(4x8__asm_aarch32_neon_cortex_a75), of(4x8__asm_aarch32_neon_cortex_a7),                 \
   of(4x8__asm_aarch32_neon_cortex_a53_prfm), of(4x8__asm_aarch32_neon_cortex_a55),           \
   of(4x8__asm_aarch32_neon_cortex_a75_prfm), of(4x8__asm_aarch32_neon_cortex_a75_prfm)}

XnnpackGemm FloatGemm() {
  return {4, 8, 0, 0, Untyped(xnn_init_f32_minmax_scalar_params), nullptr, F32(1x8__asm_aarch32_neon_cortex_a53_prfm),
          F32_BY_CORE(F32), F32_BY_CORE(F32_INDIRECT)};
}

Span<const XnnpackGemm> Int8Gemms() {
  const Function usual = INT8(4x8__asm_aarch32_neon_mlal_lane_ld64);
  const Function in_order = INT8(4x8__asm_aarch32_neon_mlal_lane_cortex_a53_prfm);
  static const XnnpackGemm table[] = {
      {4, 8, 2, 0, Untyped(xnn_init_qs8_qc8w_conv_minmax_fp32_neonv8_params), nullptr, INT8(1x8c4__neondot),
       With(INT8(4x8c4__asm_aarch32_neondot_ld64),
            CoreKind::kCortexA55, INT8(4x8c4__asm_aarch32_neondot_cortex_a55))},
      {4, 8, 0, 0, Untyped(xnn_init_qs8_qc8w_conv_minmax_fp32_neon_params), nullptr,
       INT8(1x8__asm_aarch32_neon_mlal_lane_cortex_a7_prfm),
       {usual, INT8(4x8__asm_aarch32_neon_mlal_lane_cortex_a7_prfm), in_order, in_order, usual, usual}}};
  return Runnable(table);
}

Span<const XnnpackGemm> ByteGemms() {
  const Function init = Untyped(xnn_init_f32_minmax_scalar_params);
  const Function pack = Untyped(xnn_pack_qs8_gemm_goi_w);
  static const XnnpackGemm table[] = {
      {4, 8, 2, 0, init, pack, DYNAMIC(qc8w, 1x8c4__neondot),
       With(DYNAMIC(qc8w, 4x8c4__neondot), CoreKind::kCortexA55, DYNAMIC(qc8w, 4x8c4__asm_aarch32_neondot_cortex_a55))},
      {4, 8, 0, 0, init, pack, DYNAMIC(qc8w, 1x8__neon_mlal_lane), With(DYNAMIC(qc8w, 4x8__neon_mlal_lane))}};
  return Runnable(table);
}
#endif
// clang-format on

}  // namespace

const XnnpackGemm* XnnpackFloatGemm() {
  static const XnnpackGemm gemm = FloatGemm();
  return CheckCpu().ok() ? &gemm : nullptr;
}

Span<const XnnpackGemm> XnnpackInt8Gemms() { return Int8Gemms(); }

Span<const XnnpackGemm> XnnpackDynamicGemms(DynamicWeights weights) {
  static const XnnpackGemm nibbles[] = NIBBLE_TABLE(qc4w);
  static const XnnpackGemm grouped_nibbles[] = NIBBLE_TABLE(qb4w);
  if (weights == DynamicWeights::kBytes) return ByteGemms();
  return Runnable(weights == DynamicWeights::kNibbles ? nibbles : grouped_nibbles);
}

}  // namespace preheat
#endif
