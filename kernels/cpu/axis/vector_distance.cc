#include "kernels/cpu/axis/vector_distance.h"

#include <algorithm>

#include "kernels/common/local_tensor.h"
#include "kernels/common/shape_rules.h"
#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/axis/reduce_loops.h"
#include "kernels/cpu/elementwise/activation.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/distance.h"

namespace preheat {
namespace {

constexpr int64_t kSide = ReduceLoops::kGapColumns;  // Results and terms are taken in squares of this side.
constexpr int64_t kLongestRow = kSide * ReduceLoops::kLongestRow;
static_assert(kSide * kSide <= PanelBuffer::kCapacity);

Status InferDistance(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  const double p = call.attributes<DistanceAttributes>().p;
  if (call.input(0).dtype != DType::kF32 || !call.input(1).present() || (p != 1 && p != 2)) {
    return Failure(Code::kUnsupported, "only the 1-norm and the 2-norm between two f32 tensors have a vector form");
  }
  return call.input(0).size(-1) <= kLongestRow ? Ok()
                                               : Failure(Code::kUnsupported, "the rows are too long to add in f32");
}

// Computes the distances of `rows` rows of the first operand from all rows of one matrix of the second. The walk is
// that of RunDistance.
void ComputeRows(const Call& call, const StridedWalk& walk, const int64_t* offsets, int64_t rows) {
  const Tensor& a = call.input(0);
  const Tensor& b = call.input(1);
  const Tensor& out = call.output();
  const bool squares = call.attributes<DistanceAttributes>().p == 2;
  const auto add_gaps = HostLoops<ReduceLoops>().add_gaps;
  PanelBuffer panel;
  PanelBuffer totals;
  for (int64_t first = 0; first < out.size(-1); first += kSide) {
    const int64_t columns = std::min(kSide, out.size(-1) - first);
    if (columns < kSide) std::fill_n(panel.values, kSide * std::min(kSide, a.size(-1)), 0);
    std::fill_n(totals.values, rows * kSide, 0);
    for (int64_t term = 0; term < a.size(-1); term += kSide) {
      const int64_t length = std::min(kSide, a.size(-1) - term);
      LoadPanel({b, offsets[2] + first * b.stride(-2) + term, 1, b.stride(-2)}, length, columns, {panel.values, kSide});
      for (int64_t row = 0; row < rows; ++row) {
        const float* x = a.as<float>() + offsets[1] + row * walk.run_stride(1) + term;
        add_gaps(squares, x, panel.values, length, columns, totals.values + row * kSide);
      }
    }
    if (squares)
      ApplyActivation({UnaryOp::kSqrt, 0, 0}, MappedRows<float>{totals.values, 0, totals.values, 0, 1, rows * kSide});
    StorePanel({totals.values, kSide}, rows, columns, {out, offsets[0] + first, walk.run_stride(0), 1});
  }
}

Status RunDistance(const Call& call) {
  const Tensor& b = call.input(1);
  const Tensor out_rows = RowsOf(call.output());
  const Tensor a_rows = RowsOf(call.input(0));
  const LocalTensor b_starts = LocalTensor(RowsOf(b)).Slice(b.rank - 2, 0, 1);
  const StridedWalk walk({&out_rows, &a_rows, &b_starts});
  const int64_t together = walk.run_stride(2) == 0 ? kSide : 1;  // Rows can share a panel only if they share a matrix.
  ForEachGroup(call, walk, together, b.size(-2) * b.size(-1) / 4,
               [&](const int64_t* offsets, int64_t rows, std::byte*) { ComputeRows(call, walk, offsets, rows); });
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
