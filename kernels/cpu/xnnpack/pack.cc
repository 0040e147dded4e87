#include "kernels/cpu/xnnpack/pack.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/half.h"
#include "kernels/cpu/features/cpu_features.h"
#include "runtime/arithmetic.h"
#include "xnnpack/microparams.h"
#include "xnnpack/pack.h"
#include "xnnpack/packw.h"

namespace preheat::xnnpack {
namespace {

constexpr int64_t kWord = 4;

struct F32Packer {
  CpuFeatures needs;
  int64_t nr;
  // XNNPACK's scalar function for this is of no use: it needs 8-byte alignment, which 32-bit Arm enforces.
  xnn_x32_packw_gemm_gio_ukernel_fn adjacent_along_n;
  xnn_x32_packw_gemm_goi_ukernel_fn dense_along_k;
};

// clang-format off
constexpr F32Packer kF32Packers[] = {
#if defined(__x86_64__)
    {isa::kAvx512, 32, xnn_x32_packw_gemm_gio_ukernel_x32__avx_u8, xnn_x32_packw_gemm_goi_ukernel_x32__avx512f_u4_prfm},
    {isa::kAvx, 16, xnn_x32_packw_gemm_gio_ukernel_x16__avx_u8, xnn_x32_packw_gemm_goi_ukernel_x16__avx_u4},
    {isa::kX86, 8, nullptr, xnn_x32_packw_gemm_goi_ukernel_x8__sse2_u4},
#elif defined(__aarch64__) || defined(__arm__)
    {isa::kNeon, 8, nullptr, xnn_x32_packw_gemm_goi_ukernel_x8__neon_ld4lane_u4_prfm},
#else
    {isa::kAny, 8, nullptr, nullptr},
#endif
};
// clang-format on

// Turns the levels, in place, into what XNNPACK packs from: signed bytes, or two levels to a byte.
void Compact(const WeightFormat& format, const PanelSource& source) {
  uint8_t* to = source.levels;
  for (int64_t column = 0; column < source.columns; ++column) {
    const uint8_t* from = source.levels + column * format.k;
    if (format.bits == 8) {
      to = std::transform(from, from + format.k, to, [](uint8_t level) { return level ^ 0x80; });
      continue;
    }
    for (int64_t i = 0; i < format.k; i += 2) {
      *to++ = static_cast<uint8_t>(from[i] | (i + 1 < format.k ? from[i + 1] : kNibbleZeroPoint) << 4);
    }
  }
}

// Given a zero point of 1 for the input, XNNPACK's packers store the column sums that the true one will multiply.
constexpr xnn_qs8_qc4w_packing_params kNibbleParams{1, kNibbleZeroPoint};
constexpr xnn_qs8_packing_params kByteParams{1};

void PackBlockwise(const WeightLayout& layout, const WeightFormat& format, const PanelSource& source,
                   std::byte* panel) {
  const int64_t groups = format.groups();
  auto* halves = reinterpret_cast<std::byte*>(source.scales);
  for (int64_t i = 0; i < source.columns * groups; ++i) {
    const BFloat16 scale = BFloat16::From(source.scales[i]);
    std::memcpy(halves + i * sizeof(scale), &scale, sizeof(scale));
  }
  xnn_pack_qs8_qb4w_gemm_goi_w(1, source.columns, format.k, layout.nr, layout.kr, 1, format.group_size, source.levels,
                               nullptr, reinterpret_cast<const xnn_bfloat16*>(halves), panel,
                               layout.nr * sizeof(BFloat16), layout.nr * kWord, &kNibbleParams);
  const int64_t weight_bytes = format.group_size / 2;
  for (int64_t i = 0; i < source.columns * groups; ++i) {
    BFloat16 scale{};
    std::memcpy(&scale, halves + i * sizeof(scale), sizeof(scale));
    scale = BFloat16::From(scale.ToFloat() / 16);  // The microkernels move each weight into the high nibble.
    std::byte* scales = panel + layout.nr * (kWord + i % groups * (weight_bytes + sizeof(scale)) + weight_bytes);
    std::memcpy(scales + i / groups * sizeof(scale), &scale, sizeof(scale));
  }
}

}  // namespace

bool PackF32Panels(int64_t nr, int64_t n, int64_t k, const float* weights, int64_t n_stride, int64_t k_stride,
                   const float* bias, float* panels) {
  const auto* from = reinterpret_cast<const uint32_t*>(weights);
  const auto* biases = reinterpret_cast<const uint32_t*>(bias);
  auto* to = reinterpret_cast<uint32_t*>(panels);
  for (const F32Packer& packer : kF32Packers) {
    if (packer.nr != nr || !HostCpuFeatures().Has(packer.needs)) continue;
    if (n_stride == 1 && packer.adjacent_along_n != nullptr) {
      packer.adjacent_along_n(1, n, k, nr, 1, 1, k_stride, from, biases, nullptr, to, 0, nullptr);
      return true;
    }
    if (k_stride == 1 && n_stride == k && packer.dense_along_k != nullptr) {
      packer.dense_along_k(1, n, k, nr, 1, 1, from, biases, nullptr, to, 0, nullptr);
      return true;
    }
  }
  return false;
}

void PackInt8Panel(const WeightLayout& layout, int64_t n, int64_t k, const void* weights, const int32_t* biases,
                   int64_t input_zero_point, std::byte* panel) {
  const xnn_qs8_packing_params params{static_cast<int8_t>(input_zero_point)};
  const auto pack = layout.is_unsigned ? xnn_pack_qs8_to_qu8_gemm_goi_w : xnn_pack_qs8_gemm_goi_w;
  pack(1, n, k, layout.nr, layout.kr, 1, static_cast<const int8_t*>(weights), biases, nullptr, panel, 0, &params);
}

void PackDynamicPanel(const WeightLayout& layout, const WeightFormat& format, const PanelSource& source,
                      std::byte* panel) {
  std::byte* bias = panel + PanelBytes(layout, format) - layout.nr * kWord;
  Compact(format, source);
  std::memcpy(bias, source.bias, source.columns * kWord);
  if (layout.type == GemmType::kBlockwiseInt4) return PackBlockwise(layout, format, source, panel);
  std::memcpy(bias - layout.nr * kWord, source.scales, source.columns * kWord);
  if (layout.type == GemmType::kDynamicInt8) {
    return xnn_pack_qs8_gemm_goi_w(1, source.columns, format.k, layout.nr, layout.kr, 1,
                                   reinterpret_cast<int8_t*>(source.levels), nullptr, nullptr, panel, 0, &kByteParams);
  }
  const auto pack = layout.is_unsigned ? xnn_pack_qs8_qc4uw_gemm_goi_w : xnn_pack_qs8_qc4w_gemm_goi_w;
  pack(1, source.columns, RoundUp(format.k, 2), layout.nr, layout.kr, 1, source.levels, nullptr, nullptr, panel, 0,
       &kNibbleParams);
}

}  // namespace preheat::xnnpack
