#include "kernels/list.h"
#include "prepare/targets/cpu/fuse_dynamic_quantization.h"
#include "prepare/targets/cpu/fuse_elementwise.h"
#include "prepare/targets/cpu/fuse_int8_strips.h"
#include "prepare/targets/cpu/fuse_strips.h"
#include "prepare/targets/cpu/layer_choices.h"
#include "prepare/targets/cpu/lower_precision.h"
#include "prepare/targets/cpu/lower_to_f16.h"
#include "prepare/targets/cpu/lower_to_int8.h"
#include "prepare/targets/cpu/merge_projections.h"
#include "prepare/targets/cpu/recognize_experts.h"
#include "prepare/targets/cpu/recognize_padding.h"
#include "prepare/targets/cpu/recognize_resizes.h"
#include "prepare/targets/cpu/recognize_rotations.h"
#include "prepare/targets/cpu/select_kernels.h"
#include "prepare/targets/cpu/separate_gathers.h"
#include "prepare/targets/cpu/share_tied_weights.h"
#include "prepare/targets/cpu/skip_padded_tokens.h"
#include "prepare/targets/cpu/tile_large_tensors.h"
#include "prepare/targets/cpu/tune_kernels.h"
#include "prepare/targets/target.h"

namespace preheat {
namespace {

constexpr Pass kRecognizePasses[] = {
    {"recognize_rotations", WithoutContext<RecognizeRotations>},
    {"recognize_padding", WithoutContext<RecognizePadding>},
    {"recognize_resizes", WithoutContext<RecognizeResizes>},
    {"recognize_experts", RecognizeExperts},
    {"separate_gathers", WithoutContext<SeparateGathers>},
};
constexpr Pass kQuantizePasses[] = {
    {"choose_precisions", ChoosePrecisions},
    {"use_f16_tensors", UseF16Tensors, Request::kHalfPrecision},
    {"quantize_weights", WithoutContext<QuantizeWeights>, Request::kInt8Weights},
    {"fuse_dynamic_quantization", FuseDynamicQuantization},
};
constexpr Pass kSelectPasses[] = {
    {"merge_projections", WithoutContext<MergeProjections>},
    {"skip_padded_tokens", WithoutContext<SkipPaddedTokens>},
    {"fuse_strips", FuseStrips},
    {"fuse_strips", FuseF16Strips, Request::kHalfPrecision, "use_half_arithmetic"},
    {"tile_large_tensors", WithoutContext<TileLargeTensors>},
    {"use_half_arithmetic", UseHalfArithmetic, Request::kHalfPrecision},
    {"tune_kernels", TuneKernels, Request::kTuning},
    {"select_kernels", SelectKernels},
    {"share_tied_weights", WithoutContext<ShareTiedWeights>},
    {"fuse_elementwise", WithoutContext<FuseElementwise>},
    {"fuse_int8_strips", FuseInt8Strips},
};

constexpr Target CpuTarget(const char* name, CpuFeatures cpu) {
  return {name,
          cpu,
          /*is_firmware=*/false,
          FastKernels,
          /*only_copy=*/nullptr,
          {kRecognizePasses, kQuantizePasses, kSelectPasses}};
}

// Every core that has the dot product also has f16 arithmetic.
constexpr Target kArmTargets[] = {
    CpuTarget("armv8", isa::kArm64),
    CpuTarget("armv8-dotprod", isa::kArm64 | isa::kFp16 | isa::kDotProduct),
    CpuTarget("armv8-i8mm", isa::kArm64 | isa::kFp16 | isa::kI8mm),
    CpuTarget("armv9-sme2", isa::kSme2),
};

}  // namespace

const Target& HostTarget() {
  static const Target host = CpuTarget("", HostCpuFeatures());
  return host;
}

Span<const Target> ArmTargets() { return kArmTargets; }

}  // namespace preheat
