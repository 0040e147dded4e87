#include "kernels/cpu/elementwise/vector_softmax.h"

#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/axis/norm_loops.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/softmax.h"

namespace preheat {
namespace {

constexpr int64_t kLongestInPanel = 2048;
constexpr int64_t kLongestOnStack = PanelBuffer::kCapacity / kMaxLanes;

// A line that is too long for the stack needs room for a panel, or else for itself as adjacent floats.
Scratch SoftmaxScratch(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t length = x.sizes[call.attributes<SoftmaxAttributes>().axis];
  if (length <= kLongestOnStack) return {};
  const int64_t panel = x.ElementCount() > length ? std::min(length, kLongestInPanel) * kMaxLanes : 0;
  return {0, SaturatingMultiply(std::max(length, panel), sizeof(float))};
}

Status RunSoftmax(const Call& call) {
  const auto softmax = call.attributes<SoftmaxAttributes>();
  const bool logarithm = softmax.logarithm != 0;
  const bool zero_if_masked = softmax.zero_masked_rows != 0;
  const Tensor& x = call.input(0);
  const Tensor& result = call.output();
  const int64_t length = x.sizes[softmax.axis];
  const Lines lines(softmax.axis, x, result);
  const bool side_by_side = lines.SuitPanels() && length <= kLongestInPanel;
  const int64_t width = side_by_side ? std::clamp<int64_t>(kLongestOnStack / length, 1, 4) * kMaxLanes : 1;
  ForEachGroup(call, lines.starts(), width, length, [&](const int64_t* offsets, int64_t count, std::byte* scratch) {
    PanelBuffer on_stack;
    float* buffer = length <= kLongestOnStack ? on_stack.values : reinterpret_cast<float*>(scratch);
    if (side_by_side) {
      const Panel panel{buffer, RoundUp(count, kMaxLanes)};
      if (count < panel.stride) std::fill_n(buffer, length * panel.stride, 0);
      LoadPanel(lines.PatchOf(0, offsets), length, count, panel);
      HostLoops<NormLoops>().softmax(logarithm, zero_if_masked, panel, length, panel.stride);
      return StorePanel(panel, length, count, lines.PatchOf(1, offsets));
    }
    float* to = TargetOfRun(result, offsets[1], lines.stride(1), buffer);
    HostVectorKernels().softmax(logarithm, zero_if_masked, FetchRun(x, offsets[0], lines.stride(0), length, buffer),
                                length, to);
    FinishRun(to, length, result, offsets[1], lines.stride(1));
  });
  return Ok();
}

}  // namespace

constexpr Kernel kVectorSoftmax = Kernel("vector_softmax")
                                      .Replaces(kSoftmax)
                                      .Attributes<SoftmaxAttributes>(PREHEAT_SOFTMAX_FIELDS)
                                      .Inputs(1)
                                      .Infer(InferAsReplacedInFloats)
                                      .Run(RunSoftmax)
                                      .NeedsScratch(SoftmaxScratch)
                                      .MayOverwriteInput(0)
                                      .KeepsDimOrder();

}  // namespace preheat
