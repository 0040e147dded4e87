// To add a GEMM microkernel, add a row here, above those that it should be preferred to. To retire one, delete its row:
// saved Plans that use its layout are then repacked when they are opened.
#include <array>

#include "kernels/cpu/gemm/grouped_panels.h"
#include "kernels/cpu/gemm/microkernels.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/xnnpack/gemm.h"

namespace preheat {
namespace {

using namespace isa;      // NOLINT(google-build-using-namespace): it keeps the rows short
using namespace xnnpack;  // NOLINT(google-build-using-namespace)

constexpr bool kUnsigned = true;

// Makes the keys of one type from (mr, nr, kr), which XNNPACK's names spell as 4x16c8.
struct KeysOf {
  GemmType type;
  constexpr GemmKey operator()(uint8_t mr, uint8_t nr, uint8_t kr = 1, bool is_unsigned = false) const {
    return {{type, nr, kr, is_unsigned}, mr};
  }
};
constexpr KeysOf F32{GemmType::kF32};
constexpr KeysOf Int8{GemmType::kInt8};
constexpr KeysOf Qc8w{GemmType::kDynamicInt8};
constexpr KeysOf Qc4w{GemmType::kDynamicInt4};
constexpr KeysOf Qb4w{GemmType::kBlockwiseInt4};
constexpr KeysOf Grouped{GemmType::kGrouped};

// A row of int8 numbers that have become this many bytes each, with room for the last vector to overshoot.
template <int64_t kBytes>
int64_t Int8LhsBytes(const WeightLayout& /*layout*/, const WeightFormat& format) {
  return kBytes * (RoundUp(format.k, 16) + 16);
}

// clang-format off
constexpr GemmMicrokernel kTable[] = {
    // {name, needs, key, peak, functions, layout of the left operand, core}

    // Dynamic rows on x86.
    {"grouped_avx512vnni", kAvx512Vnni, Grouped(6, 32, 4), 128, ON_X86(kAvx512VnniGroupedGemm), {GroupedLhsBytes}},
    {"qc8w_avxvnni", kAvxVnni, Qc8w(5, 8, 8), 64, ON_X86(kDynamicGemm<5, 8,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x8c8__avxvnni_prfm,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_5x8c8__avxvnni_prfm>)},
    {"grouped_avx2", kAvx2, Grouped(5, 16, 2), 32, ON_X86(kAvx2GroupedGemm), {GroupedLhsBytes}},
    {"qc8w_sse4", kSse4, Qc8w(4, 4, 8), 12, ON_X86(kDynamicGemm<4, 4,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x4c8__sse41_ld64,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_4x4c8__sse41_ld64>)},
    {"qc8w_sse2", kX86, Qc8w(4, 4, 8), 12, ON_X86(kDynamicGemm<4, 4,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x4c8__sse2_ld64,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_4x4c8__sse2_ld64>)},
    {"qc4w_sse4", kSse4, Qc4w(4, 4, 8, kUnsigned), 24, ON_X86(kDynamicGemm<4, 4,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_1x4c8__ssse3_madd,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_4x4c8__ssse3_madd>)},
    {"qc4w_sse2", kX86, Qc4w(4, 4, 8), 12, ON_X86(kDynamicGemm<4, 4,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_1x4c8__sse2_ld128,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_4x4c8__sse2_ld128>)},
    {"qb4w_sse2", kX86, Qb4w(4, 4, 8), 12, ON_X86(kDynamicGemm<4, 4,
        xnn_qd8_f32_qb4w_gemm_minmax_ukernel_1x4c8__sse2_ld128,
        xnn_qd8_f32_qb4w_gemm_minmax_ukernel_4x4c8__sse2_ld128>)},

    // Dynamic rows on Arm.
    {"qc8w_i8mm", kArm64 | kI8mm, Qc8w(4, 16, 8), 64, ON_ARM64(kDynamicGemm<4, 16,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x16c8__neoni8mm,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_4x16c8__neoni8mm>)},
    {"qc4w_i8mm", kArm64 | kI8mm, Qc4w(4, 16, 8), 64, ON_ARM64(kDynamicGemm<4, 16,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_1x16c8__neoni8mm,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_4x16c8__neoni8mm>)},
    {"qb4w_i8mm", kArm64 | kI8mm, Qb4w(4, 16, 8), 64, ON_ARM64(kDynamicGemm<4, 16,
        xnn_qd8_f32_qb4w_gemm_minmax_ukernel_1x16c8__neoni8mm,
        xnn_qd8_f32_qb4w_gemm_minmax_ukernel_4x16c8__neoni8mm>)},
    {"qc8w_dot", kArm64 | kDotProduct, Qc8w(4, 16, 4), 32, ON_ARM64(kDynamicGemm<4, 16,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x16c4__neondot,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_4x16c4__asm_aarch64_neondot_ld128>)},
    {"qc8w_dot_a55", kArm64 | kDotProduct, Qc8w(4, 16, 4), 32, ON_ARM64(kDynamicGemm<4, 16,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x16c4__neondot,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_4x16c4__asm_aarch64_neondot_cortex_a55>), {}, CoreKind::kCortexA55},
    {"qc8w_dot32", kArm32 | kDotProduct, Qc8w(4, 8, 4), 32, ON_ARM32(kDynamicGemm<4, 8,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x8c4__neondot,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_4x8c4__neondot>)},
    {"qc4w_dot", kDotProduct, Qc4w(4, 16, 4), 32, ON_ARM(kDynamicGemm<4, 16,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_1x16c4__neondot,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_4x16c4__neondot>)},
    {"qb4w_dot", kDotProduct, Qb4w(4, 16, 4), 32, ON_ARM(kDynamicGemm<4, 16,
        xnn_qd8_f32_qb4w_gemm_minmax_ukernel_1x16c4__neondot,
        xnn_qd8_f32_qb4w_gemm_minmax_ukernel_4x16c4__neondot>)},
    {"qc8w_neon", kArm64, Qc8w(4, 16, 1), 8, ON_ARM64(kDynamicGemm<4, 16,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x16__neon_mlal_lane,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_4x16__neon_mlal_lane>)},
    {"qc8w_neon32", kArm32, Qc8w(4, 8, 1), 8, ON_ARM32(kDynamicGemm<4, 8,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_1x8__neon_mlal_lane,
        xnn_qd8_f32_qc8w_gemm_minmax_ukernel_4x8__neon_mlal_lane>)},
    {"qc4w_neon", kNeon, Qc4w(4, 16, 1), 8, ON_ARM(kDynamicGemm<4, 16,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_1x16__neon_mlal_lane,
        xnn_qd8_f32_qc4w_gemm_minmax_ukernel_4x16__neon_mlal_lane>)},
    {"qb4w_neon", kNeon, Qb4w(4, 16, 1), 8, ON_ARM(kDynamicGemm<4, 16,
        xnn_qd8_f32_qb4w_gemm_minmax_ukernel_1x16__neon_mlal_lane,
        xnn_qd8_f32_qb4w_gemm_minmax_ukernel_4x16__neon_mlal_lane>)},
    {"grouped_dot", kArm64 | kDotProduct, Grouped(2, 8, 4), 32, ON_ARM64(kDotProductGroupedGemm), {GroupedLhsBytes}},
    {"grouped_baseline", kAny, Grouped(2, 8, 4), 4, &kBaselineGroupedGemm, {GroupedLhsBytes}},

    // Floats. On Arm, the one-row microkernels add in different orders, so all cores share one.
    {"f32_avx512", kAvx512, F32(8, 32), 32, ON_X86(kAvx512F32Gemm)},
    {"f32_avx2", kAvx2, F32(6, 16), 16, ON_X86(kAvx2F32Gemm)},
    {"f32_avx", kAvx, F32(5, 16), 8, ON_X86(kF32Gemm<5, 16,
        xnn_f32_gemm_minmax_ukernel_1x16__avx_broadcast,
        xnn_f32_gemm_minmax_ukernel_5x16__avx_broadcast,
        xnn_f32_igemm_minmax_ukernel_5x16__avx_broadcast>)},
    {"f32_neon", kArm64, F32(6, 8), 8, ON_ARM64(kF32Gemm<6, 8,
        xnn_f32_gemm_minmax_ukernel_1x8__asm_aarch64_neonfma_ld128_acc4,
        xnn_f32_gemm_minmax_ukernel_6x8__asm_aarch64_neonfma_ld128,
        xnn_f32_igemm_minmax_ukernel_6x8__asm_aarch64_neonfma_ld128>)},
    {"f32_neon_a53", kArm64, F32(6, 8), 8, ON_ARM64(kF32Gemm<6, 8,
        xnn_f32_gemm_minmax_ukernel_1x8__asm_aarch64_neonfma_ld128_acc4,
        xnn_f32_gemm_minmax_ukernel_6x8__asm_aarch64_neonfma_cortex_a53_prfm,
        xnn_f32_igemm_minmax_ukernel_6x8__asm_aarch64_neonfma_cortex_a53_prfm>), {}, CoreKind::kCortexA53},
    {"f32_neon_a55", kArm64, F32(6, 8), 8, ON_ARM64(kF32Gemm<6, 8,
        xnn_f32_gemm_minmax_ukernel_1x8__asm_aarch64_neonfma_ld128_acc4,
        xnn_f32_gemm_minmax_ukernel_6x8__asm_aarch64_neonfma_cortex_a55,
        xnn_f32_igemm_minmax_ukernel_6x8__asm_aarch64_neonfma_cortex_a55>), {}, CoreKind::kCortexA55},
    {"f32_neon_a73", kArm64, F32(6, 8), 8, ON_ARM64(kF32Gemm<6, 8,
        xnn_f32_gemm_minmax_ukernel_1x8__asm_aarch64_neonfma_ld128_acc4,
        xnn_f32_gemm_minmax_ukernel_6x8__asm_aarch64_neonfma_cortex_a73,
        xnn_f32_igemm_minmax_ukernel_6x8__asm_aarch64_neonfma_cortex_a73>), {}, CoreKind::kCortexA73},
    {"f32_neon_a75", kArm64, F32(6, 8), 8, ON_ARM64(kF32Gemm<6, 8,
        xnn_f32_gemm_minmax_ukernel_1x8__asm_aarch64_neonfma_ld128_acc4,
        xnn_f32_gemm_minmax_ukernel_6x8__asm_aarch64_neonfma_cortex_a75_prfm,
        xnn_f32_igemm_minmax_ukernel_6x8__asm_aarch64_neonfma_cortex_a75_prfm>), {}, CoreKind::kCortexA75},
    {"f32_neon32", kArm32, F32(4, 8), 4, ON_ARM32(kF32Gemm<4, 8,
        xnn_f32_gemm_minmax_ukernel_1x8__asm_aarch32_neon_cortex_a53_prfm,
        xnn_f32_gemm_minmax_ukernel_4x8__asm_aarch32_neon_cortex_a75_prfm,
        xnn_f32_igemm_minmax_ukernel_4x8__asm_aarch32_neon_cortex_a75_prfm>)},
    {"f32_neon32_a7", kArm32, F32(4, 8), 4, ON_ARM32(kF32Gemm<4, 8,
        xnn_f32_gemm_minmax_ukernel_1x8__asm_aarch32_neon_cortex_a53_prfm,
        xnn_f32_gemm_minmax_ukernel_4x8__asm_aarch32_neon_cortex_a7,
        xnn_f32_igemm_minmax_ukernel_4x8__asm_aarch32_neon_cortex_a7>), {}, CoreKind::kCortexA7},
    {"f32_neon32_a53", kArm32, F32(4, 8), 4, ON_ARM32(kF32Gemm<4, 8,
        xnn_f32_gemm_minmax_ukernel_1x8__asm_aarch32_neon_cortex_a53_prfm,
        xnn_f32_gemm_minmax_ukernel_4x8__asm_aarch32_neon_cortex_a53_prfm,
        xnn_f32_igemm_minmax_ukernel_4x8__asm_aarch32_neon_cortex_a53_prfm>), {}, CoreKind::kCortexA53},
    {"f32_neon32_a55", kArm32, F32(4, 8), 4, ON_ARM32(kF32Gemm<4, 8,
        xnn_f32_gemm_minmax_ukernel_1x8__asm_aarch32_neon_cortex_a53_prfm,
        xnn_f32_gemm_minmax_ukernel_4x8__asm_aarch32_neon_cortex_a55,
        xnn_f32_igemm_minmax_ukernel_4x8__asm_aarch32_neon_cortex_a55>), {}, CoreKind::kCortexA55},
    {"f32_baseline", kAny, F32(5, 8), 4, &kBaselineF32Gemm},
    {"bf16_avx512", kAvx512Bf16, {{GemmType::kBf16, 32, 2}, 8}, 64, ON_X86(kAvx512Bf16Gemm)},
    {"f16_neon", kArm64 | kFp16, {{GemmType::kF16, 16}, 8}, 16, ON_ARM64(kNeonF16Gemm)},

    // Static int8. XNNPACK's microkernels that add two products in 16 bits are left out: weights of -128 overflow them.
    {"int8_avx512vnni", kAvx512Vnni, Int8(8, 32, 4, kUnsigned), 128, ON_X86(kAvx512VnniInt8Gemm), {Int8LhsBytes<1>}},
    {"int8_avxvnni", kAvxVnni, Int8(5, 8, 8, kUnsigned), 64, ON_X86(kInt8Gemm<8, kScalarParams,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x8c8__avxvnni_prfm,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_5x8c8__avxvnni_prfm>)},
    {"int8_avx512", kAvx512, Int8(7, 16, 8), 48, ON_X86(kInt8Gemm<16, kScalarParams,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x16c8__avx512skx_prfm,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_7x16c8__avx512skx_prfm>)},
    {"int8_avx2", kAvx2, Int8(6, 16, 2), 24, ON_X86(kAvx2Int8Gemm), {Int8LhsBytes<2>}},
    {"int8_sse4", kSse4, Int8(3, 4, 8), 12, ON_X86(kInt8Gemm<4, kScalarParams,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x4c8__sse41_ld64,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_3x4c8__sse41_ld64>)},
    {"int8_sse2", kX86, Int8(3, 4, 8), 12, ON_X86(kInt8Gemm<4, kScalarParams,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x4c8__sse2_ld64,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_3x4c8__sse2_ld64>)},
    {"int8_i8mm", kArm64 | kI8mm, Int8(4, 16, 8), 64, ON_ARM64(kInt8Gemm<16, kV8Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x16c8__neoni8mm,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x16c8__neoni8mm>)},
    {"int8_dot", kArm64 | kDotProduct, Int8(4, 16, 4), 32, ON_ARM64(kInt8Gemm<16, kV8Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x16c4__neondot,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x16c4__asm_aarch64_neondot_ld128>)},
    {"int8_dot_a55", kArm64 | kDotProduct, Int8(4, 16, 4), 32, ON_ARM64(kInt8Gemm<16, kV8Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x16c4__neondot,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x16c4__asm_aarch64_neondot_cortex_a55>), {}, CoreKind::kCortexA55},
    {"int8_neon", kArm64, Int8(4, 16, 1), 8, ON_ARM64(kInt8Gemm<16, kV8Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x16__neonv8_mlal_lane,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x16__asm_aarch64_neon_mlal_lane_ld64>)},
    {"int8_neon_a53", kArm64, Int8(4, 16, 1), 8, ON_ARM64(kInt8Gemm<16, kV8Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x16__neonv8_mlal_lane,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x16__asm_aarch64_neon_mlal_lane_cortex_a53>), {}, CoreKind::kCortexA53},
    {"int8_dot32", kArm32 | kDotProduct, Int8(4, 8, 4), 32, ON_ARM32(kInt8Gemm<8, kV8Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x8c4__neondot,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x8c4__asm_aarch32_neondot_ld64>)},
    {"int8_dot32_a55", kArm32 | kDotProduct, Int8(4, 8, 4), 32, ON_ARM32(kInt8Gemm<8, kV8Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x8c4__neondot,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x8c4__asm_aarch32_neondot_cortex_a55>), {}, CoreKind::kCortexA55},
    {"int8_neon32", kArm32, Int8(4, 8, 1), 8, ON_ARM32(kInt8Gemm<8, kV7Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x8__asm_aarch32_neon_mlal_lane_cortex_a7_prfm,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x8__asm_aarch32_neon_mlal_lane_ld64>)},
    {"int8_neon32_a7", kArm32, Int8(4, 8, 1), 8, ON_ARM32(kInt8Gemm<8, kV7Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x8__asm_aarch32_neon_mlal_lane_cortex_a7_prfm,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x8__asm_aarch32_neon_mlal_lane_cortex_a7_prfm>),
        {}, CoreKind::kCortexA7},
    {"int8_neon32_a53", kArm32, Int8(4, 8, 1), 8, ON_ARM32(kInt8Gemm<8, kV7Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x8__asm_aarch32_neon_mlal_lane_cortex_a7_prfm,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x8__asm_aarch32_neon_mlal_lane_cortex_a53_prfm>),
        {}, CoreKind::kCortexA53},
    {"int8_neon32_a55", kArm32, Int8(4, 8, 1), 8, ON_ARM32(kInt8Gemm<8, kV7Params,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x8__asm_aarch32_neon_mlal_lane_cortex_a7_prfm,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_4x8__asm_aarch32_neon_mlal_lane_cortex_a53_prfm>),
        {}, CoreKind::kCortexA55},
    {"int8_scalar", kAny, Int8(2, 2, 1), 1, &kInt8Gemm<2, kScalarParams,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x2__scalar_imagic,
        xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_2x2__scalar_imagic>},
};
// clang-format on

constexpr auto kFirstOfType = [] {
  std::array<size_t, static_cast<size_t>(GemmType::kGrouped) + 1> first{};
  for (size_t row = std::size(kTable); row-- > 0;) first[static_cast<size_t>(kTable[row].key.layout.type)] = row;
  return first;
}();

}  // namespace

Span<const GemmMicrokernel> GemmMicrokernels() { return kTable; }

// Every call of a kernel looks up its key, so this skips the rows that come before the key's type.
const GemmMicrokernel* FindGemm(CpuFeatures cpu, const GemmKey& key) {
  for (size_t row = kFirstOfType[static_cast<size_t>(key.layout.type)]; row < std::size(kTable); ++row) {
    if (kTable[row].key == key && cpu.Has(kTable[row].needs)) return &kTable[row];
  }
  return nullptr;
}

}  // namespace preheat
