// Every reduction folds runs of elements into a row of lanes. If the reduced axes are innermost in memory, all lanes
// serve one result and are folded together at the end; otherwise each lane is a result. Floats accumulate as doubles.
#include "kernels/portable/reduce.h"
#include "kernels/common/long_sum.h"

#include <cmath>
#include <limits>

#include "kernels/common/axis_walks.h"
#include "kernels/common/local_tensor.h"
#include "kernels/common/ordering.h"
#include "kernels/common/tasks.h"
#include "kernels/common/wrapping.h"

namespace preheat {
namespace {

bool IsReduced(const ReduceAttributes& reduce, int axis) { return (reduce.axes >> axis & 1) != 0; }
bool IsExtremum(ReduceOp op) { return op == ReduceOp::kMinimum || op == ReduceOp::kMaximum; }

template <typename T>
class Lanes {
 public:
  Lanes(ReduceOp op, DType dtype, int64_t count) : op_(op), compensated_(dtype == DType::kF64), count_(count) {
    using Limits = std::numeric_limits<T>;
    const T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    const T lowest = Limits::has_infinity ? -Limits::infinity() : dtype == DType::kBool ? 0 : Limits::lowest();
    const T one_or_zero = op == ReduceOp::kProduct ? 1 : 0;
    std::fill_n(totals_, count, op == ReduceOp::kMinimum ? highest : op == ReduceOp::kMaximum ? lowest : one_or_zero);
    std::fill_n(lost_, count, 0);
  }

  // Folds one value into each of the first `count` lanes.
  void Fold(const T* values, int64_t count) {
    const auto map = [&](auto function) {
      for (int64_t i = 0; i < count; ++i) totals_[i] = function(totals_[i], values[i]);
    };
    if (op_ == ReduceOp::kProduct) return map([](T a, T b) { return WrappingMultiply(a, b); });
    if (op_ == ReduceOp::kMinimum) return map([](T a, T b) { return Minimum(a, b); });
    if (op_ == ReduceOp::kMaximum) return map([](T a, T b) { return Maximum(a, b); });
    if (std::is_integral_v<T> || !compensated_) return map([](T a, T b) { return WrappingAdd(a, b); });
    for (int64_t i = 0; i < count; ++i) {
      T error = values[i];
      Carry(totals_[i], error);
      lost_[i] += error;
    }
  }

  // Gives each lane's total, or with `merge` the one total of all.
  void Finish(bool merge, T* results) {
    while (merge && count_ > 1) {
      const int64_t half = count_ / 2;
      count_ -= half;
      for (int64_t i = 0; i < half; ++i) lost_[i] += lost_[count_ + i];
      Fold(totals_ + count_, half);
    }
    for (int64_t i = 0; i < count_; ++i) results[i] = lost_[i] != 0 ? totals_[i] + lost_[i] : totals_[i];
  }

 private:
  ReduceOp op_;
  bool compensated_;
  int64_t count_;
  T totals_[kRunCapacity];
  T lost_[kRunCapacity];
};

struct Reduction {
  ReduceAttributes attributes;
  const Tensor& in;
  const Tensor& out;
  const StridedWalk& kept;     // Walks the axes that remain, in the input and the output.
  const StridedWalk& reduced;  // Walks the reduced axes of the input.
  bool lanes_are_results;
};

// Reduces `count` neighbouring results. If `means` is given, it sums the squared deviations from them instead.
template <typename T>
void Accumulate(const Reduction& job, int64_t offset, int64_t count, const T* means, T* totals) {
  const ReduceOp op = job.attributes.op;
  const bool across = job.lanes_are_results;
  const int64_t stride = across ? job.kept.run_stride(0) : job.reduced.run_stride(0);
  Lanes<T> lanes(op, job.in.dtype, across ? count : std::clamp<int64_t>(job.reduced.run_length(), 1, kRunCapacity));
  job.reduced.ForEachRun(0, job.reduced.element_count(), across ? 1 : kRunCapacity,
                         [&](const int64_t* offsets, int64_t run_length) {
                           const int64_t length = across ? count : run_length;
                           T values[kRunCapacity];
                           LoadRun(job.in, offset + offsets[0], stride, length, values);
                           if (IsExtremum(op)) FlipIfUnsigned(job.in.dtype, values, length);
                           for (int64_t i = 0; means != nullptr && i < length; ++i) {
                             const T deviation = values[i] - means[across ? i : 0];
                             values[i] = deviation * deviation;
                           }
                           lanes.Fold(values, length);
                         });
  lanes.Finish(!across, totals);
  if (IsExtremum(op)) FlipIfUnsigned(job.in.dtype, totals, count);
}

template <typename T>
void ReduceRun(const Reduction& job, const int64_t* offsets, int64_t count) {
  T results[kRunCapacity];
  Accumulate<T>(job, offsets[0], count, nullptr, results);
  if constexpr (std::is_floating_point_v<T>) {
    const ReduceOp op = job.attributes.op;
    const auto terms = static_cast<T>(job.reduced.element_count());
    const auto divide_by = [&](T divisor) {
      for (int64_t i = 0; i < count; ++i) results[i] /= divisor;
    };
    if (op == ReduceOp::kMean || op == ReduceOp::kVariance) divide_by(terms);
    if (op == ReduceOp::kVariance) {
      Accumulate<T>(job, offsets[0], count, results, results);
      divide_by(terms == 0 ? 0 : std::max<T>(terms - job.attributes.correction, 0));
    }
  }
  StoreRun(results, count, job.out, offsets[1], job.kept.run_stride(1));
}

Status InferReduce(const Call& call, Results& results) {
  const auto reduce = call.attributes<ReduceAttributes>();
  const Tensor& in = call.input(0);
  if (!InRange(reduce.op, ReduceOp::kVariance)) return Failure(Code::kUnsupported, "unknown reduction {}", reduce.op);
  if (reduce.axes >> in.rank != 0) return Invalid("an axis is beyond the rank of {}", in.rank);
  if (!IsReal(in.dtype)) return Invalid("the operand must have a real dtype");
  if (!IsFloat(in.dtype) && (reduce.op == ReduceOp::kMean || reduce.op == ReduceOp::kVariance)) {
    return Invalid("a mean or a variance needs a float dtype");
  }
  const bool needs_elements = IsExtremum(reduce.op) && in.dtype != DType::kBool && !call.sizes_are_bounds;
  TensorType& type = results.Add(in.dtype);
  for (int axis = 0; axis < in.rank; ++axis) {
    if (!IsReduced(reduce, axis)) {
      type.sizes[type.rank++] = in.sizes[axis];
    } else if (needs_elements && in.sizes[axis] == 0) {
      return Invalid("axis {} is empty, and so has no minimum or maximum", axis);
    } else if (reduce.keep_axes != 0) {
      type.sizes[type.rank++] = 1;
    }
  }
  return Ok();
}

Status RunReduce(const Call& call) {
  const auto reduce = call.attributes<ReduceAttributes>();
  const Tensor& in = call.input(0);
  const ReductionWalks walks = WalksOfReduction(call);
  const StridedWalk& kept = walks.kept;
  const Reduction job{reduce, in, call.output(), kept, walks.reduced, walks.across_results};
  const auto reduce_run = IsFloat(in.dtype) ? ReduceRun<double> : ReduceRun<int64_t>;

  const int64_t width = walks.across_results ? kRunCapacity : 1;
  ForEachRange(call, DivideRoundingUp(kept.element_count(), width), width * walks.reduced.element_count(),
               [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
                 kept.ForEachRun(begin * width, std::min(end * width, kept.element_count()), width,
                                 [&](const int64_t* offsets, int64_t count) { reduce_run(job, offsets, count); });
               });
  return Ok();
}

}  // namespace

ReductionWalks WalksOfReduction(const Call& call) {
  const auto reduce = call.attributes<ReduceAttributes>();
  const Tensor& in = call.input(0);
  LocalTensor kept_axes(in);
  LocalTensor reduced_axes(in);
  LocalTensor out(call.output());
  for (int axis = 0; axis < in.rank; ++axis) {
    (IsReduced(reduce, axis) ? kept_axes : reduced_axes).own_sizes[axis] = 1;
    if (IsReduced(reduce, axis) && reduce.keep_axes == 0) out.InsertAxis(axis);
  }
  const StridedWalk kept({&kept_axes, &out});
  const StridedWalk reduced({&reduced_axes});
  constexpr int64_t kShortRun = 8;
  const bool across = kept.run_length() >= kShortRun
                          ? kept.run_stride(0) < reduced.run_stride(0) || reduced.run_length() < kShortRun
                          : kept.run_length() > reduced.run_length();
  return {kept, reduced, across};
}

constexpr Kernel kReduce = Kernel("reduce")
                               .Attributes<ReduceAttributes>(PREHEAT_REDUCE_FIELDS)
                               .Inputs(1)
                               .Infer(InferReduce)
                               .Run(RunReduce)
                               .KeepsDimOrder();

}  // namespace preheat
