// XNNPACK: src/f32-gemm/gen/f32-gemm-1x4-scalar.c
// XNNPACK: src/f32-gemm/gen/f32-gemm-4x4-scalar.c
// XNNPACK: src/f32-dwconv/gen/f32-dwconv-9p1c-scalar-acc2.c
#include "kernels/cortex_m/float_conv.h"

#include "kernels/cortex_m/activation.h"
#include "kernels/cortex_m/float_loops.h"
#include "kernels/cortex_m/nine_taps.h"
#include "kernels/cortex_m/row_tiles.h"
#include "xnnpack/dwconv.h"
#include "xnnpack/gemm.h"

namespace preheat {
namespace cortex {
namespace {

constexpr Index kTileRows = 4;
constexpr Index kFloatBytes = sizeof(float);

template <ConvForm kForm>
Status Infer(const Call& call, Results& results) {
  PREHEAT_TRY(Activation::Check(call.attributes<CortexConvAttributes>().activation));
  return InferConvShape(call, DType::kF32, kForm == ConvForm::kNineTaps ? kNineTapPanel : kWidePanel, kForm, results);
}

Scratch GemmScratch(const Call& call) {
  return {PatchElements(call.attributes<ConvShape>(), PixelsUpTo(call, kTileRows)) * kFloatBytes, 0};
}

// The activation is applied afterwards, since XNNPACK's clamping microkernels would turn NaN into a bound.
Status RunGemm(const Call& call) {
  const auto conv = call.attributes<CortexConvAttributes>();
  const Activation activation(conv.activation);
  const xnn_f32_default_params params{};
  const auto multiply = [&](const RowTile<float>& tile) {
    if (tile.k > kMaxPlainSumTerms) {
      MultiplyWithLongSums(tile);
    } else {
      (tile.count == 1 ? xnn_f32_gemm_ukernel_1x4__scalar : xnn_f32_gemm_ukernel_4x4__scalar)(
          tile.count, tile.filters, tile.k * kFloatBytes, tile.patches, tile.patch_step * kFloatBytes,
          reinterpret_cast<const float*>(tile.panels), tile.results, tile.result_step * kFloatBytes,
          kWidePanel.nr * kFloatBytes, &params);
    }
    for (Index i = 0; i < tile.count; ++i) activation.Apply(tile.results + i * tile.result_step, tile.filters);
  };
  ForEachRowTile(call, conv.shape, kWidePanel, kTileRows, 0.0F, reinterpret_cast<float*>(call.shared_scratch),
                 [&](const RowTile<float>& tile) { ForEachPart(tile, kTileRows, multiply); });
  return Ok();
}

Status RunDepthwise(const Call& call) {
  const auto conv = call.attributes<CortexConvAttributes>();
  const Activation activation(conv.activation);
  return ForEachDepthwisePixel<float>(call, conv.shape, [&](const DepthwisePixel<float>& pixel) {
    pixel.k > kMaxPlainSumTerms ? ComputeDepthwiseWithLongSums(pixel) : ComputeDepthwise(pixel);
    activation.Apply(pixel.results, pixel.channels);
  });
}

Status RunNineTaps(const Call& call) {
  const auto conv = call.attributes<CortexConvAttributes>();
  const Activation activation(conv.activation);
  const xnn_f32_default_params params{};
  const float* weights = call.input(1).as<float>();
  ForEachNineTaps(call, conv.shape, 0.0F, [&](Index channels, const float** taps, float* results) {
    xnn_f32_dwconv_ukernel_9p1c__scalar_acc2(channels, 1, taps, weights, results, 0, 0, 0, nullptr, &params);
    activation.Apply(results, channels);
  });
  return Ok();
}

constexpr Kernel FloatConv(const char* name) {
  return Kernel(name)
      .Attributes<CortexConvAttributes>(PREHEAT_CORTEX_CONV_FIELDS " " PREHEAT_UNARY_FIELDS("activation"))
      .Inputs(2);
}

}  // namespace
}  // namespace cortex

constexpr Kernel kCortexConv = cortex::Trimmed(cortex::FloatConv("cortex_conv")
                                                   .Infer(cortex::Infer<cortex::ConvForm::kGemm>)
                                                   .NeedsUnitAxis(cortex::GemmUnitAxis)
                                                   .NeedsScratch(cortex::GemmScratch)
                                                   .Run(cortex::RunGemm));
constexpr Kernel kCortexDepthwise = cortex::Trimmed(cortex::FloatConv("cortex_depthwise")
                                                        .Infer(cortex::Infer<cortex::ConvForm::kDepthwise>)
                                                        .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
                                                        .NeedsScratch(cortex::TapListScratch)
                                                        .Run(cortex::RunDepthwise));
constexpr Kernel kCortexNineTaps = cortex::Trimmed(cortex::FloatConv("cortex_nine_taps")
                                                       .Infer(cortex::Infer<cortex::ConvForm::kNineTaps>)
                                                       .NeedsUnitAxis(cortex::DepthwiseUnitAxis)
                                                       .NeedsScratch(cortex::NineTapScratch)
                                                       .Run(cortex::RunNineTaps));

}  // namespace preheat
