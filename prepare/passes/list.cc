#include "prepare/passes/list.h"

#include "prepare/passes/fit_arena.h"
#include "prepare/passes/fold_batch_norm.h"
#include "prepare/passes/fold_constants.h"
#include "prepare/passes/fold_padding.h"
#include "prepare/passes/fuse_attention.h"
#include "prepare/passes/fuse_epilogues.h"
#include "prepare/passes/fuse_quantization.h"
#include "prepare/passes/hoist_slices.h"
#include "prepare/passes/merge_common_subexpressions.h"
#include "prepare/passes/normalize_constant_layout.h"
#include "prepare/passes/order_nodes.h"
#include "prepare/passes/propagate_channels_last.h"
#include "prepare/passes/recognize_activations.h"
#include "prepare/passes/recognize_masks.h"
#include "prepare/passes/recognize_norms.h"
#include "prepare/passes/recognize_quantization.h"
#include "prepare/passes/remove_dead_channels.h"
#include "prepare/passes/remove_dead_code.h"
#include "prepare/passes/simplify_updates.h"
#include "prepare/passes/simplify_views.h"
#include "prepare/passes/sink_views.h"
#include "prepare/passes/use_signed_bytes.h"

namespace preheat {
namespace {

constexpr Pass kFirstPasses[] = {
    {"remove_dead_code", WithoutContext<RemoveDeadCode>},
    {"use_signed_bytes", WithoutContext<UseSignedBytes>},
    {"fuse_quantization", WithoutContext<FuseQuantization>},
    {"normalize_constant_layout", WithoutContext<NormalizeConstantLayout>},
    {"simplify_views", WithoutContext<SimplifyViews>},
    {"simplify_updates", WithoutContext<SimplifyUpdates>},
    {"fold_constants", WithoutContext<FoldConstants>},
    {"merge_common_subexpressions", WithoutContext<MergeCommonSubexpressions>},

    // These find their patterns while the file's axes are still in place.
    {"recognize_quantization", WithoutContext<RecognizeQuantization>},
    {"recognize_norms", WithoutContext<RecognizeNorms>},
    {"fuse_attention", WithoutContext<FuseAttention>},
    {"recognize_masks", WithoutContext<RecognizeMasks>},
};

constexpr Pass kFusionPasses[] = {
    {"propagate_channels_last", WithoutContext<PropagateChannelsLast>},
    {"merge_common_subexpressions", WithoutContext<MergeCommonSubexpressions>},
    {"recognize_norms", WithoutContext<RecognizeNorms>},
    {"recognize_activations", WithoutContext<RecognizeActivations>},
    {"fold_padding", WithoutContext<FoldPadding>},
    {"sink_views", WithoutContext<SinkViews>},
    {"fold_batch_norm", WithoutContext<FoldBatchNorm>},
    {"remove_dead_channels", WithoutContext<RemoveDeadChannels>},
    {"fuse_residual", WithoutContext<FuseResidual>},
    {"fuse_activation", WithoutContext<FuseActivation>},
};

constexpr Pass kCleanUpPasses[] = {
    {"simplify_views", WithoutContext<SimplifyViews>},
    {"hoist_slices", WithoutContext<HoistSlices>},
    {"fold_constants", WithoutContext<FoldConstants>},
    {"merge_common_subexpressions", WithoutContext<MergeCommonSubexpressions>},
    {"remove_dead_code", WithoutContext<RemoveDeadCode>},
    {"order_nodes", WithoutContext<OrderNodes>},  // Tiling fixes the order, so it starts from a good one.
    {"fit_arena", FitArena},
};

constexpr Pass kLastPasses[] = {
    {"fold_prepack", WithoutContext<FoldPrepack>},
    {"order_nodes", WithoutContext<OrderNodes>},
};

}  // namespace

std::vector<Pass> PassesWith(const TargetPasses& target) {
  const Span<const Pass> stages[] = {kFirstPasses,   target.recognize, kFusionPasses, target.quantize,
                                     kCleanUpPasses, target.select,    kLastPasses};
  std::vector<Pass> passes;
  for (const Span<const Pass> stage : stages) passes.insert(passes.end(), stage.begin(), stage.end());
  return passes;
}

}  // namespace preheat
