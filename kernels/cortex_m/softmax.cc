// XNNPACK: src/f32-raddstoreexpminusmax/gen/f32-raddstoreexpminusmax-scalar-rr2-p5-u1.c
#include "kernels/cortex_m/softmax.h"
#include "kernels/common/long_sum.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/common/local_tensor.h"
#include "kernels/common/ordering.h"
#include "kernels/cortex_m/spans.h"
#include "kernels/portable/softmax.h"
#include "xnnpack/raddstoreexpminusmax.h"

namespace preheat {
namespace cortex {
namespace {

// A row is summed in blocks of this size, with a compensated total, which keeps a long row accurate.
constexpr Index kBlockSize = 32;

template <bool kLogarithm>
Status Infer(const Call& call, Results& results) {
  if (call.input(0).dtype != DType::kF32 || (call.attributes<SoftmaxAttributes>().logarithm != 0) != kLogarithm) {
    return Declined("the kernel lacks this operation or dtype");
  }
  return InferSoftmax(call, results);
}

int SoftmaxAxis(const Call& call, size_t /*operand*/) {
  return static_cast<int>(call.attributes<SoftmaxAttributes>().axis);
}

template <bool kLogarithm>
void ComputeRow(const float* x, Index length, bool zeros_if_masked, float* result) {
  constexpr float kMasked = -std::numeric_limits<float>::infinity();
  float largest = kMasked;
  for (Index i = 0; i < length; ++i) largest = Maximum(largest, x[i]);
  if (zeros_if_masked && largest == kMasked) return static_cast<void>(std::fill_n(result, length, 0.0F));

  float total = 0;
  float error = 0;
  for (Index first = 0; first < length; first += kBlockSize) {
    float unused[kLogarithm ? kBlockSize : 1];
    float sum = 0;
    xnn_f32_raddstoreexpminusmax_ukernel__scalar_rr2_p5_u1(std::min(kBlockSize, length - first) * sizeof(float),
                                                           x + first, &largest, kLogarithm ? unused : result + first,
                                                           &sum, nullptr);
    error += sum;
    Carry(total, error);
  }
  if constexpr (kLogarithm) {
    const float log_total = std::log(total);
    for (Index i = 0; i < length; ++i) result[i] = x[i] - largest - log_total;
  } else {
    for (Index i = 0; i < length; ++i) result[i] /= total;
  }
}

template <bool kLogarithm>
Status RunRows(const Call& call) {
  const auto softmax = call.attributes<SoftmaxAttributes>();
  const Index length = SizeOf(call.output(), static_cast<int>(softmax.axis));
  LocalTensor starts(call.output());
  starts.own_sizes[softmax.axis] = 1;
  ForEachSpan(starts, call.input(0), kAbsent, [&](const Spans& spans) {
    for (Index i = 0; i < spans.length; ++i) {
      ComputeRow<kLogarithm>(&spans.of<float>(1)[i], length, softmax.zero_masked_rows != 0, &spans.of<float>(0)[i]);
    }
  });
  return Ok();
}

template <bool kLogarithm>
constexpr Kernel SoftmaxOf(const char* name) {
  return Kernel(name)
      .Attributes<SoftmaxAttributes>(PREHEAT_SOFTMAX_FIELDS)
      .Inputs(1)
      .Infer(Infer<kLogarithm>)
      .NeedsUnitAxis(SoftmaxAxis)
      .Run(RunRows<kLogarithm>)
      .MayOverwriteInput(0)
      .KeepsDimOrder();
}

constexpr Kernel Softmax(const char* name) { return SoftmaxOf<false>(name); }
constexpr Kernel LogSoftmax(const char* name) { return SoftmaxOf<true>(name); }

}  // namespace
}  // namespace cortex

constexpr Kernel kCortexSoftmax = cortex::Trimmed(cortex::Softmax("cortex_softmax"));
constexpr Kernel kCortexLogSoftmax = cortex::Trimmed(cortex::LogSoftmax("cortex_log_softmax"));

}  // namespace preheat
