#include "kernels/cpu/list.h"
#include "prepare/targets/cpu/fuse_dynamic_quantization.h"
#include "prepare/targets/cpu/fuse_strips.h"
#include "prepare/targets/cpu/lower_precision.h"
#include "prepare/targets/cpu/merge_projections.h"
#include "prepare/targets/cpu/recognize_rotations.h"
#include "prepare/targets/cpu/select_kernels.h"
#include "prepare/targets/cpu/tune_kernels.h"
#include "prepare/targets/target.h"

namespace preheat {
namespace {

constexpr Target Host() {
  Target host = {"", /*is_firmware=*/false, FastKernels, /*only_copy=*/nullptr, WithoutContext<SelectKernels>};
  host.recognize_rotations = WithoutContext<RecognizeRotations>;
  host.fuse_dynamic_quantization = WithoutContext<FuseDynamicQuantization>;
  host.merge_projections = WithoutContext<MergeProjections>;
  host.fuse_strips = WithoutContext<FuseStrips>;
  host.quantize_weights = WithoutContext<QuantizeWeights>;
  host.use_half_arithmetic = WithoutContext<UseHalfArithmetic>;
  host.tune_kernels = TuneKernels;
  return host;
}

}  // namespace

const Target& HostTarget() {
  static constexpr Target kHost = Host();
  return kHost;
}

}  // namespace preheat
