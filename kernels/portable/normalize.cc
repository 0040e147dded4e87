#include "kernels/portable/normalize.h"

#include <cmath>

#include "kernels/common/axis_walks.h"
#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"

namespace preheat {
namespace {

enum Operand : uint8_t { kResult, kInput, kScale, kBias, kOperandCount };

// Normalizes one row. It works in doubles for every dtype, since floats lose the variance of a row with a large mean.
void NormalizeRow(const Call& call, const NormalizeAttributes& normalize, const StridedWalk& row,
                  const int64_t* starts) {
  double run[kRunCapacity];
  const auto load = [&](Operand operand, const int64_t* offsets, int64_t count, double* to) {
    LoadRun(call.input(operand - 1), starts[operand] + offsets[operand], row.run_stride(operand), count, to);
  };
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    row.ForEachRun(0, row.element_count(), kRunCapacity, [&](const int64_t* offsets, int64_t count) {
      load(kInput, offsets, count, run);
      for (int64_t i = 0; i < count; ++i) sum += term(run[i]);
    });
    return sum / static_cast<double>(row.element_count());
  };
  const double mean = normalize.rms != 0 ? 0 : mean_of([](double x) { return x; });
  const double variance = mean_of([&](double x) { return (x - mean) * (x - mean); });
  const double factor = 1 / std::sqrt(variance + normalize.epsilon);

  row.ForEachRun(0, row.element_count(), kRunCapacity, [&](const int64_t* offsets, int64_t count) {
    load(kInput, offsets, count, run);
    for (int64_t i = 0; i < count; ++i) run[i] = (run[i] - mean) * factor;
    for (const Operand operand : {kScale, kBias}) {
      if (!call.input(operand - 1).present()) continue;
      double other[kRunCapacity];
      load(operand, offsets, count, other);
      for (int64_t i = 0; i < count; ++i) run[i] = operand == kScale ? run[i] * other[i] : run[i] + other[i];
    }
    StoreRun(run, count, call.output(), starts[kResult] + offsets[kResult], row.run_stride(kResult));
  });
}

Status RunNormalize(const Call& call) {
  const auto normalize = call.attributes<NormalizeAttributes>();
  const StridedWalk rows = WalkNormalizedAxes(call, 0, normalize.first_axis);
  const StridedWalk row = WalkNormalizedAxes(call, normalize.first_axis, call.output().rank);
  ForEachRange(call, rows.element_count(), row.element_count(), [&](int64_t begin, int64_t end, std::byte*) {
    rows.ForEachElement(begin, end, [&](const int64_t* starts) { NormalizeRow(call, normalize, row, starts); });
  });
  return Ok();
}

}  // namespace

StridedWalk WalkNormalizedAxes(const Call& call, int64_t begin, int64_t end) {
  LocalTensor parts[kOperandCount];
  for (int i = 0; i < kOperandCount; ++i) {
    LocalTensor& part = parts[i];
    part = LocalTensor(i == kResult ? call.output() : call.input(i - 1));
    part.BroadcastTo(call.output().shape());
    while (part.rank > end) part.Select(end, 0);
    while (part.rank > end - begin) part.Select(0, 0);
  }
  return StridedWalk({&parts[kResult], &parts[kInput], &parts[kScale], &parts[kBias]}, StridedWalk::Order::kRowMajor);
}

Status InferNormalize(const Call& call, Results& results) {
  const Tensor& x = call.input(0);
  if (!IsFloat(x.dtype)) return Invalid("the input must be a float tensor");
  PREHEAT_TRY(CheckAxis(call.attributes<NormalizeAttributes>().first_axis, x.rank));
  PREHEAT_TRY(CheckBroadcastsTo(call, 1, x.dtype, x.shape()));
  PREHEAT_TRY(CheckBroadcastsTo(call, 2, x.dtype, x.shape()));
  return InferSame(call, results);
}

constexpr Kernel kNormalize = Kernel("normalize")
                                  .Attributes<NormalizeAttributes>(PREHEAT_NORMALIZE_FIELDS)
                                  .Inputs(1, 2)
                                  .Infer(InferNormalize)
                                  .Run(RunNormalize)
                                  .MayOverwriteInput(0)
                                  .KeepsDimOrder();

}  // namespace preheat
