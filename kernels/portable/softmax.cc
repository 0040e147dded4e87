#include "kernels/portable/softmax.h"

#include <cmath>
#include <limits>

#include "kernels/common/local_tensor.h"
#include "kernels/common/ordering.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/strided_walk.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

template <typename Working>
void SoftmaxRow(const SoftmaxAttributes& softmax, const Tensor& x, int64_t x_offset, const Tensor& result,
                int64_t result_offset) {
  const int64_t x_stride = x.strides[softmax.axis];
  const int64_t result_stride = result.strides[softmax.axis];
  Working run[kRunCapacity];
  const auto for_each_run = [&](const auto& visit) {
    InRuns(x.sizes[softmax.axis], [&](int64_t first, int64_t count) {
      LoadRun(x, x_offset + first * x_stride, x_stride, count, run);
      visit(first, count);
    });
  };

  constexpr Working kMasked = -std::numeric_limits<Working>::infinity();
  Working largest = kMasked;
  for_each_run([&](int64_t /*first*/, int64_t count) {
    for (int64_t i = 0; i < count; ++i) largest = Maximum(largest, run[i]);
  });
  double sum = 0;
  for_each_run([&](int64_t /*first*/, int64_t count) {
    for (int64_t i = 0; i < count; ++i) sum += std::exp(run[i] - largest);
  });
  const auto total = static_cast<Working>(sum);
  const Working log_total = std::log(total);
  const bool zeros = softmax.zero_masked_rows != 0 && largest == kMasked;
  for_each_run([&](int64_t first, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const Working shifted = run[i] - largest;
      run[i] = zeros ? 0 : softmax.logarithm != 0 ? shifted - log_total : std::exp(shifted) / total;
    }
    StoreRun(run, count, result, result_offset + first * result_stride, result_stride);
  });
}

Status RunSoftmax(const Call& call) {
  const auto softmax = call.attributes<SoftmaxAttributes>();
  const Tensor& x = call.input(0);
  const Tensor& result = call.output();
  const LocalTensor x_rows = LocalTensor(x).Select(softmax.axis, 0);
  const LocalTensor result_rows = LocalTensor(result).Select(softmax.axis, 0);
  const StridedWalk rows({&result_rows, &x_rows});
  const auto run_row = IsDouble(x.dtype) ? SoftmaxRow<double> : SoftmaxRow<float>;
  ForEachRange(call, rows.element_count(), x.sizes[softmax.axis], [&](int64_t begin, int64_t end, std::byte*) {
    rows.ForEachElement(begin, end,
                        [&](const int64_t* offsets) { run_row(softmax, x, offsets[1], result, offsets[0]); });
  });
  return Ok();
}

}  // namespace

Status InferSoftmax(const Call& call, Results& results) {
  if (!IsFloat(call.input(0).dtype)) return Invalid("the input must be a float tensor");
  PREHEAT_TRY(CheckAxis(call.attributes<SoftmaxAttributes>().axis, call.input(0).rank));
  return InferSame(call, results);
}

constexpr Kernel kSoftmax = Kernel("softmax")
                                .Attributes<SoftmaxAttributes>(PREHEAT_SOFTMAX_FIELDS)
                                .Inputs(1)
                                .Infer(InferSoftmax)
                                .Run(RunSoftmax)
                                .MayOverwriteInput(0)
                                .KeepsDimOrder();

}  // namespace preheat
