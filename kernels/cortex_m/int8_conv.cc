// XNNPACK: src/qs8-qc8w-gemm/gen/qs8-qc8w-gemm-1x2-minmax-fp32-scalar-imagic.c
// XNNPACK: src/qs8-qc8w-gemm/gen/qs8-qc8w-gemm-2x2-minmax-fp32-scalar-imagic.c
// XNNPACK: src/qs8-qc8w-dwconv/gen/qs8-qc8w-dwconv-9p1c-minmax-fp32-scalar-imagic.c
#include "kernels/cortex_m/int8_conv.h"

#include "kernels/cortex_m/depthwise_loops.h"
#include "kernels/cortex_m/helium_loops.h"
#include "kernels/cortex_m/int8_loops.h"
#include "kernels/cortex_m/nine_taps.h"
#include "kernels/cortex_m/paired_loops.h"
#include "kernels/cortex_m/range.h"
#include "xnnpack/dwconv.h"
#include "xnnpack/gemm.h"

namespace preheat {
namespace cortex {
namespace {
using Attributes = CortexInt8ConvAttributes;

constexpr Index kTileRows = 2;

// Both microkernels give the same numbers. "imagic" avoids float comparisons, but XNNPACK's host build leaves it out.
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
constexpr auto kNineTapMicrokernel = xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_9p1c__scalar_imagic;
#else
constexpr auto kNineTapMicrokernel = xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_9p1c__scalar_fmagic;
#endif

Status InferWith(const Call& call, const PanelShape& panel, ConvForm form, Results& results) {
  const auto conv = call.attributes<Attributes>();
  if (!IsInt8(conv.input_zero_point)) return Invalid("the zero point {} is not an int8", conv.input_zero_point);
  if (conv.tile_rows < 0 || conv.tile_rows > kMaxCortexTileRows)
    return Invalid("a tile cannot have {} rows", conv.tile_rows);
  PREHEAT_TRY(CheckRequantization(conv.result));
  return InferConvShape(call, DType::kI8, panel, form, results);
}

template <const PanelShape& kPanel, ConvForm kForm>
Status Infer(const Call& call, Results& results) {
  return InferWith(call, kPanel, kForm, results);
}

xnn_qs8_qc8w_conv_minmax_params ScalarParams(const Requantization& to) {
  xnn_qs8_qc8w_conv_minmax_params params;
  params.fp32_scalar = {static_cast<int16_t>(to.zero_point), static_cast<int16_t>(to.min),
                        static_cast<int16_t>(to.max)};
  return params;
}

Index GatheredRows(const Attributes& conv) { return std::max(static_cast<Index>(conv.tile_rows), kTileRows); }

Scratch PatchScratch(const Call& call) {
  const InPlace<Attributes> conv(call);
  return {PatchElements(conv->shape, PixelsUpTo(call, GatheredRows(*conv))), 0};
}

// Calls multiply(tile) for tiles that cover the result. Their patches lie in the scratch from `offset` on.
template <bool kTakesPieces = false, typename Multiply>
Status RunGemm(const Call& call, const Attributes& conv, const PanelShape& panel, Index offset,
               const Multiply& multiply) {
  ForEachRowTile<kTakesPieces>(call, conv.shape, panel, GatheredRows(conv), static_cast<int8_t>(conv.input_zero_point),
                               reinterpret_cast<int8_t*>(call.shared_scratch + offset), multiply);
  return Ok();
}

Status RunScalar(const Call& call) {
  const auto conv = call.attributes<Attributes>();
  const xnn_qs8_qc8w_conv_minmax_params params = ScalarParams(conv.result);
  const auto multiply = [&](const RowTile<int8_t>& tile) {
    const auto microkernel = tile.count == 1 ? xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x2__scalar_imagic
                                             : xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_2x2__scalar_imagic;
    microkernel(tile.count, tile.filters, tile.k, tile.patches, tile.patch_step, tile.panels, tile.results,
                tile.result_step, kScalarPanel.nr, &params);
  };
  return RunGemm(call, conv, kScalarPanel, 0,
                 [&](const RowTile<int8_t>& tile) { ForEachPart(tile, kTileRows, multiply); });
}

// The size of some patches after they are widened to int16. They come first in the scratch.
Index WidenedBytes(const ConvShape& shape, Index pixels) {
  return StepsToCover(shape.k(), 4) * 4 * pixels * Index{sizeof(int16_t)};
}

// A single pixel is not widened.
Index Simd32WidenedBytes(const Call& call, const ConvShape& shape) {
  return PixelsUpTo(call, kTileRows) > 1 ? WidenedBytes(shape, kTileRows) : 0;
}

Scratch Simd32Scratch(const Call& call) {
  return {Simd32WidenedBytes(call, call.attributes<ConvShape>()) + PatchScratch(call).shared_bytes, 0};
}

Status RunSimd32(const Call& call) {
  const auto conv = call.attributes<Attributes>();
  const Saturator saturate(static_cast<int32_t>(conv.result.zero_point));
  const Range range(conv.result);
  const auto multiply = [&](const RowTile<int8_t>& tile) {
    if (tile.count == 1) {
      MultiplyOnePixel(tile, saturate);
    } else {
      MultiplyTwoPixels(tile, saturate, reinterpret_cast<Pair*>(call.shared_scratch));
    }
    range.Clamp(tile.results, tile.filters, tile.count, tile.result_step);
  };
  return RunGemm(call, conv, kSimd32Panel, Simd32WidenedBytes(call, conv.shape),
                 [&](const RowTile<int8_t>& tile) { ForEachPart(tile, kTileRows, multiply); });
}

Index PairedWidenedBytes(const Call& call, const Attributes& conv) {
  return WidenedBytes(conv.shape, PixelsUpTo(call, conv.long_sums != 0 ? 1 : kTileRows));
}

Scratch PairedScratch(const Call& call) {
  return {PairedWidenedBytes(call, *InPlace<Attributes>(call)) + PatchScratch(call).shared_bytes, 0};
}

Status RunPaired(const Call& call) {
  const InPlace<Attributes> conv(call);
  const Range range(conv->result);
  const Index offset = conv->shape.IsPointwise() ? 0 : PairedWidenedBytes(call, *conv);
  return RunGemm</*kTakesPieces=*/true>(call, *conv, kPairedPanel, offset, [&](const RowTile<int8_t>& tile) {
    MultiplyPaired(tile, static_cast<int32_t>(conv->result.zero_point), conv->long_sums != 0,
                   reinterpret_cast<Pair*>(call.shared_scratch));
    range.Clamp(tile.results, tile.filters, tile.count, tile.result_step);
  });
}

Status RunSimd32Depthwise(const Call& call) {
  const auto compute = [](const DepthwiseRun& run) {
    ComputeRunWithSimd32(run);
    Range(run.min, run.max).Clamp(run.results, run.channels, run.pixels, run.result_step);
  };
  return ForEachDepthwiseRun(call, *InPlace<Attributes>(call), kWidePanel.nr, compute);
}

Status RunEightLaneDepthwise(const Call& call) {
  return ForEachDepthwiseRun(call, *InPlace<Attributes>(call), kEightLanePanel.nr, ComputeRunWithHelium);
}

Status RunDepthwise(const Call& call) {
  const auto conv = call.attributes<Attributes>();
  const Saturator saturate(static_cast<int32_t>(conv.result.zero_point));
  const Range range(conv.result);
  return ForEachDepthwisePixel<int8_t>(call, conv.shape, [&](const DepthwisePixel<int8_t>& pixel) {
    ComputeDepthwise(pixel, static_cast<int32_t>(conv.input_zero_point), saturate);
    range.Clamp(pixel.results, pixel.channels);
  });
}

Status RunNineTaps(const Call& call) {
  const auto conv = call.attributes<Attributes>();
  const xnn_qs8_qc8w_conv_minmax_params params = ScalarParams(conv.result);
  const void* weights = call.input(1).data;
  const auto compute = [&](Index channels, const int8_t** taps, int8_t* results) {
    kNineTapMicrokernel(channels, 1, taps, weights, results, 0, 0, 0, nullptr, &params);
  };
  ForEachNineTaps(call, conv.shape, static_cast<int8_t>(conv.input_zero_point), compute);
  return Ok();
}

Status RunHelium(const Call& call) {
  const InPlace<Attributes> conv(call);
  return RunGemm(call, *conv, kHeliumPanel, 0,
                 [&](const RowTile<int8_t>& tile) { MultiplyWithHelium(tile, conv->result); });
}

Status RunHeliumDepthwise(const Call& call) {
  const auto conv = call.attributes<Attributes>();
  return ForEachDepthwisePixel<int8_t>(call, conv.shape, [&](const DepthwisePixel<int8_t>& pixel) {
    ComputeDepthwiseWithHelium(pixel, static_cast<int32_t>(conv.input_zero_point), conv.result);
  });
}

constexpr Kernel Int8Conv(const char* name) {
  return Kernel(name)
      .Attributes<Attributes>(PREHEAT_CORTEX_CONV_FIELDS " input_zero_point " PREHEAT_REQUANTIZATION_FIELDS
                                                         " long_sums:b tile_rows")
      .Inputs(2);
}

}  // namespace
}  // namespace cortex

constexpr Kernel kCortexInt8ConvPaired =
    cortex::Trimmed(cortex::Int8Conv("cortex_int8_conv_paired")
                        .Infer(cortex::Infer<cortex::kPairedPanel, cortex::ConvForm::kGemm>)
                        .NeedsUnitAxis(cortex::GemmUnitAxis)
                        .NeedsScratch(cortex::PairedScratch)
                        .Run(cortex::RunPaired));
constexpr Kernel kCortexInt8DepthwiseSimd32 =
    cortex::Trimmed(cortex::Int8Conv("cortex_int8_depthwise_simd32")
                        .Infer(cortex::Infer<cortex::kWidePanel, cortex::ConvForm::kDepthwise>)
                        .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
                        .NeedsScratch(cortex::TapGroupScratch)
                        .Run(cortex::RunSimd32Depthwise));
constexpr Kernel kCortexInt8DepthwiseHelium8 =
    cortex::Trimmed(cortex::Int8Conv("cortex_int8_depthwise_helium8")
                        .Infer(cortex::Infer<cortex::kEightLanePanel, cortex::ConvForm::kDepthwise>)
                        .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
                        .NeedsScratch(cortex::TapGroupScratch)
                        .Run(cortex::RunEightLaneDepthwise));
constexpr Kernel kCortexInt8ConvSimd32 =
    cortex::Trimmed(cortex::Int8Conv("cortex_int8_conv_simd32")
                        .Infer(cortex::Infer<cortex::kSimd32Panel, cortex::ConvForm::kGemm>)
                        .NeedsUnitAxis(cortex::GemmUnitAxis)
                        .NeedsScratch(cortex::Simd32Scratch)
                        .Run(cortex::RunSimd32));
constexpr Kernel kCortexInt8ConvScalar =
    cortex::Trimmed(cortex::Int8Conv("cortex_int8_conv_scalar")
                        .Infer(cortex::Infer<cortex::kScalarPanel, cortex::ConvForm::kGemm>)
                        .NeedsUnitAxis(cortex::GemmUnitAxis)
                        .NeedsScratch(cortex::PatchScratch)
                        .Run(cortex::RunScalar));
constexpr Kernel kCortexInt8Depthwise =
    cortex::Trimmed(cortex::Int8Conv("cortex_int8_depthwise")
                        .Infer(cortex::Infer<cortex::kWidePanel, cortex::ConvForm::kDepthwise>)
                        .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
                        .NeedsScratch(cortex::TapListScratch)
                        .Run(cortex::RunDepthwise));
constexpr Kernel kCortexInt8NineTaps =
    cortex::Trimmed(cortex::Int8Conv("cortex_int8_nine_taps")
                        .Infer(cortex::Infer<cortex::kNineTapPanel, cortex::ConvForm::kNineTaps>)
                        .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
                        .NeedsScratch(cortex::NineTapScratch)
                        .Run(cortex::RunNineTaps));
constexpr Kernel kCortexInt8ConvHelium =
    cortex::Trimmed(cortex::Int8Conv("cortex_int8_conv_helium")
                        .Infer(cortex::Infer<cortex::kHeliumPanel, cortex::ConvForm::kGemm>)
                        .NeedsUnitAxis(cortex::GemmUnitAxis)
                        .NeedsScratch(cortex::PatchScratch)
                        .Run(cortex::RunHelium));
constexpr Kernel kCortexInt8DepthwiseHelium =
    cortex::Trimmed(cortex::Int8Conv("cortex_int8_depthwise_helium")
                        .Infer(cortex::Infer<cortex::kWidePanel, cortex::ConvForm::kDepthwise>)
                        .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
                        .NeedsScratch(cortex::TapListScratch)
                        .Run(cortex::RunHeliumDepthwise));

}  // namespace preheat
