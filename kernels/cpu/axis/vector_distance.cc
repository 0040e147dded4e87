#include "kernels/cpu/axis/vector_distance.h"

#include <cmath>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/axis/reduce_loops.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/distance.h"

namespace preheat {
namespace {

Status InferDistance(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  const double p = call.attributes<DistanceAttributes>().p;
  if (call.input(0).dtype == DType::kF32 && call.input(1).present() && (p == 1 || p == 2)) return Ok();
  return Failure(Code::kUnsupported, "only the 1-norm and the 2-norm between two f32 tensors have a vector form");
}

Status RunDistance(const Call& call) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const Tensor& out = call.output();
  const bool squares = call.attributes<DistanceAttributes>().p == 2;
  const int64_t length = a.size(-1);
  const Tensor out_rows = RowsOf(out);
  const Tensor a_rows = RowsOf(a);
  const LocalTensor b_starts = LocalTensor(RowsOf(b)).Slice(b.rank - 2, 0, 1);
  const StridedWalk walk({&out_rows, &a_rows, &b_starts});
  ForEachGroup(call, walk, 1, out.size(-1) * length / 4, [&](const int64_t* offsets, int64_t, std::byte*) {
    InRuns(out.size(-1), [&](int64_t first, int64_t count) {
      double totals[kRunCapacity] = {};
      for (int64_t i = 0; i < length; i += ReduceLoops::kLongestRow) {
        float parts[kRunCapacity];
        const StoredRows rows{b.at(offsets[2] + first * b.stride(-2) + i), DType::kF32, b.stride(-2), count,
                              std::min(ReduceLoops::kLongestRow, length - i)};
        HostLoops<ReduceLoops>().sum_gaps(squares, a.as<float>() + offsets[1] + i, rows, parts);
        for (int64_t j = 0; j < count; ++j) totals[j] += parts[j];
      }
      for (int64_t j = 0; squares && j < count; ++j) totals[j] = std::sqrt(totals[j]);
      StoreRun(totals, count, out, offsets[0] + first, 1);
    });
  });
  return Ok();
}

}  // namespace

constexpr Kernel kVectorDistance = Kernel("vector_distance")
                                       .Replaces(kDistance)
                                       .Attributes<DistanceAttributes>("p:f")
                                       .Inputs(1, 1)
                                       .Infer(InferDistance)
                                       .Run(RunDistance)
                                       .NeedsUnitAxis(LastAxisOfEach);

}  // namespace preheat
