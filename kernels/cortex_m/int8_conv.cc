// XNNPACK: src/qs8-qc8w-gemm/gen/qs8-qc8w-gemm-1x2-minmax-fp32-scalar-imagic.c
// XNNPACK: src/qs8-qc8w-gemm/gen/qs8-qc8w-gemm-2x2-minmax-fp32-scalar-imagic.c
// XNNPACK: src/qs8-qc8w-dwconv/gen/qs8-qc8w-dwconv-9p1c-minmax-fp32-scalar-imagic.c
#include "kernels/cortex_m/int8_conv.h"

#include "kernels/cortex_m/helium_loops.h"
#include "kernels/cortex_m/int8_loops.h"
#include "kernels/cortex_m/nine_taps.h"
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

Scratch PatchScratch(const Call& call) {
  return {PatchElements(call.attributes<ConvShape>(), PixelsUpTo(call, kTileRows)), 0};
}

Status RunScalar(const Call& call) {
  const auto conv = call.attributes<Attributes>();
  const xnn_qs8_qc8w_conv_minmax_params params = ScalarParams(conv.result);
  ForEachRowTile(call, conv.shape, kScalarPanel, kTileRows, static_cast<int8_t>(conv.input_zero_point),
                 reinterpret_cast<int8_t*>(call.shared_scratch), [&](const RowTile<int8_t>& tile) {
                   const auto microkernel = tile.count == 1 ? xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_1x2__scalar_imagic
                                                            : xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_2x2__scalar_imagic;
                   microkernel(tile.count, tile.filters, tile.k, tile.patches, tile.patch_step, tile.panels,
                               tile.results, tile.result_step, kScalarPanel.nr, &params);
                 });
  return Ok();
}

// The size of the patches after they are widened to int16. They come first in the scratch.
Index WidenedBytes(const Call& call, const ConvShape& shape) {
  constexpr Index kStepBytes = kSimd32Panel.kr * sizeof(Pair);
  return PixelsUpTo(call, kTileRows) > 1 ? StepsToCover(shape.k(), kSimd32Panel.kr) * kStepBytes : 0;
}

Scratch Simd32Scratch(const Call& call) {
  return {WidenedBytes(call, call.attributes<ConvShape>()) + PatchScratch(call).shared_bytes, 0};
}

Status RunSimd32(const Call& call) {
  const auto conv = call.attributes<Attributes>();
  const Saturator saturate(static_cast<int32_t>(conv.result.zero_point));
  const Range range(conv.result);
  auto* patches = reinterpret_cast<int8_t*>(call.shared_scratch + WidenedBytes(call, conv.shape));
  ForEachRowTile(call, conv.shape, kSimd32Panel, kTileRows, static_cast<int8_t>(conv.input_zero_point), patches,
                 [&](const RowTile<int8_t>& tile) {
                   if (tile.count == 1) return MultiplyOnePixel(tile, conv.result);
                   MultiplyTwoPixels(tile, saturate, reinterpret_cast<Pair*>(call.shared_scratch));
                   range.Clamp(tile.results, tile.filters);
                   range.Clamp(tile.results + tile.result_step, tile.filters);
                 });
  return Ok();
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
  const auto conv = call.attributes<Attributes>();
  ForEachRowTile(call, conv.shape, kHeliumPanel, kTileRows, static_cast<int8_t>(conv.input_zero_point),
                 reinterpret_cast<int8_t*>(call.shared_scratch),
                 [&](const RowTile<int8_t>& tile) { MultiplyWithHelium(tile, conv.result); });
  return Ok();
}

Status RunHeliumDepthwise(const Call& call) {
  const auto conv = call.attributes<Attributes>();
  return ForEachDepthwisePixel<int8_t>(call, conv.shape, [&](const DepthwisePixel<int8_t>& pixel) {
    ComputeDepthwiseWithHelium(pixel, static_cast<int32_t>(conv.input_zero_point), conv.result);
  });
}

constexpr Kernel Int8Conv(const char* name) {
  return Kernel(name)
      .Attributes<Attributes>(PREHEAT_CORTEX_CONV_FIELDS " input_zero_point " PREHEAT_REQUANTIZATION_FIELDS)
      .Inputs(2);
}

}  // namespace
}  // namespace cortex

constexpr Kernel kCortexInt8ConvSimd32 = cortex::Int8Conv("cortex_int8_conv_simd32")
                                             .Infer(cortex::Infer<cortex::kSimd32Panel, cortex::ConvForm::kGemm>)
                                             .NeedsUnitAxis(cortex::GemmUnitAxis)
                                             .NeedsScratch(cortex::Simd32Scratch)
                                             .Run(cortex::RunSimd32);
constexpr Kernel kCortexInt8ConvScalar = cortex::Int8Conv("cortex_int8_conv_scalar")
                                             .Infer(cortex::Infer<cortex::kScalarPanel, cortex::ConvForm::kGemm>)
                                             .NeedsUnitAxis(cortex::GemmUnitAxis)
                                             .NeedsScratch(cortex::PatchScratch)
                                             .Run(cortex::RunScalar);
constexpr Kernel kCortexInt8Depthwise = cortex::Int8Conv("cortex_int8_depthwise")
                                            .Infer(cortex::Infer<cortex::kWidePanel, cortex::ConvForm::kDepthwise>)
                                            .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
                                            .NeedsScratch(cortex::TapListScratch)
                                            .Run(cortex::RunDepthwise);
constexpr Kernel kCortexInt8NineTaps = cortex::Int8Conv("cortex_int8_nine_taps")
                                           .Infer(cortex::Infer<cortex::kNineTapPanel, cortex::ConvForm::kNineTaps>)
                                           .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
                                           .NeedsScratch(cortex::NineTapScratch)
                                           .Run(cortex::RunNineTaps);
constexpr Kernel kCortexInt8ConvHelium = cortex::Int8Conv("cortex_int8_conv_helium")
                                             .Infer(cortex::Infer<cortex::kHeliumPanel, cortex::ConvForm::kGemm>)
                                             .NeedsUnitAxis(cortex::GemmUnitAxis)
                                             .NeedsScratch(cortex::PatchScratch)
                                             .Run(cortex::RunHelium);
constexpr Kernel kCortexInt8DepthwiseHelium =
    cortex::Int8Conv("cortex_int8_depthwise_helium")
        .Infer(cortex::Infer<cortex::kWidePanel, cortex::ConvForm::kDepthwise>)
        .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
        .NeedsScratch(cortex::TapListScratch)
        .Run(cortex::RunHeliumDepthwise);

}  // namespace preheat
