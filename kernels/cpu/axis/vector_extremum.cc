#include "kernels/cpu/axis/vector_extremum.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/axis/reduce_loops.h"
#include "kernels/cpu/axis/typed_loops.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/sort.h"

namespace preheat {
namespace {

constexpr int64_t kWidth = 64;  // The lines that are worked on together.

class Search {
 public:
  explicit Search(const Call& call)
      : extremum_(call.attributes<ExtremumAttributes>()),
        x_(call.input(0)),
        length_(x_.sizes[extremum_.axis]),
        lines_(extremum_.axis, x_, call.output(0), call.output(1)) {}

  void Run(const Call& call) const {
    const StridedWalk& starts = lines_.starts();
    const bool side_by_side = lines_.SuitPanels();
    const int64_t width = side_by_side || length_ <= ReduceLoops::kLongestRow ? kWidth : 1;
    ForEachGroup(call, starts, width, length_ / 2, [&](const int64_t* offsets, int64_t count, std::byte* /*scratch*/) {
      float values[kWidth + kMaxLanes];
      int32_t positions[kWidth];
      side_by_side ? Across(offsets, count, values, positions) : Along(offsets[0], count, values, positions);
      ConvertRunOut(values, count, call.output(0), offsets[1], starts.run_stride(1));
      int64_t* indices = call.output(1).as<int64_t>() + offsets[2];
      for (int64_t i = 0, stride = starts.run_stride(2); i < count; ++i) indices[i * stride] = positions[i];
    });
  }

 private:
  void Across(const int64_t* offsets, int64_t count, float* values, int32_t* positions) const {
    constexpr int64_t kRows = PanelBuffer::kCapacity / kWidth;
    std::fill_n(values, kWidth, extremum_.largest != 0 ? -HUGE_VALF : HUGE_VALF);
    std::fill_n(positions, kWidth, 0);
    PanelBuffer buffer;
    for (int64_t first = 0; first < length_; first += kRows) {
      const int64_t rows = std::min(kRows, length_ - first);
      const Panel x = FetchPanel(lines_.PatchOf(0, offsets, first), rows, count, {buffer.values, kWidth});
      loops_.extend_extremes(extremum_.largest != 0, {x.data, DType::kF32, x.stride, rows, count},
                             static_cast<int32_t>(first), values, positions);
    }
  }

  // Finds the extreme value of each piece of a line, and then searches only the best piece for it.
  void Along(int64_t offset, int64_t count, float* values, int32_t* positions) const {
    const FoldOp op = extremum_.largest != 0 ? FoldOp::kMaximum : FoldOp::kMinimum;
    const int64_t stride = lines_.stride(0);
    const int64_t gap = lines_.starts().run_stride(0);
    const bool is_one_piece = stride == 1 && length_ <= ReduceLoops::kLongestRow;
    if (is_one_piece) loops_.fold_rows(op, {x_.at(offset), x_.dtype, gap, count, length_}, values);
    PanelBuffer buffer;
    for (int64_t i = 0; i < count; ++i, offset += gap) {
      const auto size_at = [&](int64_t first) { return std::min(ReduceLoops::kLongestRow, length_ - first); };
      const auto fetch = [&](int64_t first) {
        return FetchRun(x_, offset + first * stride, stride, size_at(first), buffer.values);
      };
      int64_t best = 0;
      for (int64_t first = 0; !is_one_piece && first < length_; first += ReduceLoops::kLongestRow) {
        float value = 0;
        loops_.fold_rows(op, {fetch(first), DType::kF32, 0, 1, size_at(first)}, &value);
        if (first > 0 && (op == FoldOp::kMaximum ? value <= values[i] : value >= values[i])) continue;
        values[i] = value;
        best = first;
        if (std::isnan(value)) break;
      }
      const float* piece = fetch(best);
      const int64_t position = loops_.find(piece, size_at(best), values[i]);
      values[i] = piece[position];  // Of two zeros, this is the first.
      positions[i] = static_cast<int32_t>(best + position);
    }
  }

  const ReduceLoops& loops_ = HostLoops<ReduceLoops>();
  ExtremumAttributes extremum_;
  const Tensor& x_;
  int64_t length_;
  Lines lines_;
};

// Finds the extreme value of each line with vectors, and then its first position. Strided lines are left to the
// portable kernel.
template <typename T>
Status SearchIntegers(const Call& call) {
  const auto extremum = call.attributes<ExtremumAttributes>();
  const Tensor& x = call.input(0);
  if (x.strides[extremum.axis] != 1) return kExtremum.run(call);
  const int64_t length = x.sizes[extremum.axis];
  const ReduceOp op = extremum.largest != 0 ? ReduceOp::kMaximum : ReduceOp::kMinimum;
  const TypedFold fold = HostLoops<TypedLoops>().find(op, x.dtype);
  const Lines lines(extremum.axis, x, call.output(0), call.output(1));
  ForEachGroup(call, lines.starts(), 1, length / 2, [&](const int64_t* offsets, int64_t, std::byte* /*scratch*/) {
    const T* line = x.as<T>() + offsets[0];
    T best = line[0];
    fold.run(line, length, &best);
    call.output(0).as<T>()[offsets[1]] = best;
    call.output(1).as<int64_t>()[offsets[2]] = std::find(line, line + length, best) - line;
  });
  return Ok();
}

Status InferExtremum(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  const auto extremum = call.attributes<ExtremumAttributes>();
  const Tensor& x = call.input(0);
  const bool has_loops = ComputesInF32(x.dtype) || x.dtype == DType::kI32 || x.dtype == DType::kI64;
  if (has_loops && extremum.running == 0 && x.sizes[extremum.axis] < INT32_MAX) return Ok();
  return Failure(Code::kUnsupported,
                 "only a single extremum of under 2^31 f32, f16, bf16, i32 or i64 elements has a vector form");
}

Status RunExtremum(const Call& call) {
  if (call.input(0).dtype == DType::kI32) return SearchIntegers<int32_t>(call);
  if (call.input(0).dtype == DType::kI64) return SearchIntegers<int64_t>(call);
  Search(call).Run(call);
  return Ok();
}

}  // namespace

constexpr Kernel kVectorExtremum = Kernel("vector_extremum")
                                       .Replaces(kExtremum)
                                       .Attributes<ExtremumAttributes>(PREHEAT_EXTREMUM_FIELDS)
                                       .Inputs(1)
                                       .Infer(InferExtremum)
                                       .Run(RunExtremum);

}  // namespace preheat
