#include "kernels/cpu/elementwise/vector_softmax.h"

#include "kernels/common/local_tensor.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/portable/softmax.h"

namespace preheat {
namespace {

int AxisOf(const Call& call, size_t /*operand*/) { return static_cast<int>(call.attributes<SoftmaxAttributes>().axis); }

// One widened row.
Scratch SoftmaxScratch(const Call& call) {
  const Tensor& x = call.input(0);
  return {0, x.dtype == DType::kF32 ? 0 : SaturatingMultiply(x.sizes[AxisOf(call, 0)], sizeof(float))};
}

Status RunSoftmax(const Call& call) {
  const auto softmax = call.attributes<SoftmaxAttributes>();
  const auto compute = HostVectorKernels().softmax;
  const LocalTensor x = LocalTensor(call.input(0)).Select(softmax.axis, 0);
  const LocalTensor result = LocalTensor(call.output()).Select(softmax.axis, 0);
  const int64_t length = call.output().sizes[softmax.axis];
  const StridedWalk rows({&result, &x});
  ForEachRange(call, rows.element_count(), length, [&](int64_t begin, int64_t end, std::byte* scratch) {
    auto* buffer = reinterpret_cast<float*>(scratch);
    rows.ForEachElement(begin, end, [&](const int64_t* offsets) {
      float* to = TargetOfRun(result, offsets[0], 1, buffer);
      compute(softmax.logarithm != 0, softmax.zero_masked_rows != 0, FetchRun(x, offsets[1], 1, length, buffer), length,
              to);
      FinishRun(to, length, result, offsets[0], 1);
    });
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
                                      .NeedsUnitAxis(AxisOf)
                                      .MayOverwriteInput(0)
                                      .KeepsDimOrder();

}  // namespace preheat
