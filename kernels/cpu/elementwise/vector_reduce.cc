// Vectors lie along the reduced axes if those are innermost in memory, and otherwise across neighbouring results.
// Either way a few dozen terms are added in f32, and those partial sums in f64.
#include "kernels/cpu/elementwise/vector_reduce.h"

#include <limits>

#include "kernels/common/axis_walks.h"
#include "kernels/common/ordering.h"
#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/axis/reduce_loops.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/elementwise/moments.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/reduce.h"

namespace preheat {
namespace {

constexpr int64_t kWidth = kRunCapacity;  // Results that are computed together.
constexpr int64_t kMostRows = 32;         // Rows that are added in f32.
static_assert(kMostRows / 2 * RunBuffer::kCapacity <= PanelBuffer::kCapacity);

double Neutral(FoldOp op) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return op == FoldOp::kMinimum ? kInfinity : op == FoldOp::kMaximum ? -kInfinity : 0;
}

double Merge(FoldOp op, double total, double part) {
  return op == FoldOp::kMinimum ? Minimum(total, part) : op == FoldOp::kMaximum ? Maximum(total, part) : total + part;
}

class Reducing {
 public:
  // `sum` is the way in which a sum or a mean folds its terms.
  Reducing(const Call& call, FoldOp sum)
      : in_(call.input(0)),
        reduce_(call.attributes<ReduceAttributes>()),
        walks_(WalksOfReduction(call)),
        across_(walks_.across_results || (walks_.kept.run_length() > 1 && walks_.kept.run_stride(0) == 1)),
        op_(reduce_.op == ReduceOp::kMinimum   ? FoldOp::kMinimum
            : reduce_.op == ReduceOp::kMaximum ? FoldOp::kMaximum
                                               : sum),
        terms_(static_cast<double>(walks_.reduced.element_count())) {}

  void Run(const Call& call) const {
    const StridedWalk& reduced = walks_.reduced;
    const int64_t terms = reduced.element_count();
    const bool is_short =
        reduce_.op != ReduceOp::kVariance && reduced.rank() == 1 && terms > 0 &&
        (across_ ? terms <= kMostRows : terms <= ReduceLoops::kLongestRow && reduced.run_stride(0) == 1);
    const int64_t width = is_short && terms <= kMostRows / 2 ? RunBuffer::kCapacity : is_short || across_ ? kWidth : 1;
    ForEachGroup(call, walks_.kept, width, terms / 4, [&](const int64_t* offsets, int64_t count, std::byte*) {
      is_short ? ComputeInF32(offsets, count, call.output()) : Compute(offsets, count, call.output());
    });
  }

 private:
  // For results that have so few terms that one step of a loop gives them.
  void ComputeInF32(const int64_t* offsets, int64_t count, const Tensor& out) const {
    const StridedWalk& kept = walks_.kept;
    const int64_t terms = walks_.reduced.element_count();
    const float divisor = reduce_.op == ReduceOp::kMean ? static_cast<float>(terms) : 1;
    RunBuffer buffer;
    float* to = TargetOfRun(out, offsets[1], kept.run_stride(1), buffer.values);
    if (across_) {
      FoldColumns(op_, offsets[0], terms, walks_.reduced.run_stride(0), count, nullptr, divisor, to);
    } else {
      loops_.fold_rows(op_, {in_.at(offsets[0]), in_.dtype, kept.run_stride(0), count, terms}, to);
      for (int64_t i = 0; divisor != 1 && i < count; ++i) to[i] /= divisor;
    }
    FinishRun(to, count, out, offsets[1], kept.run_stride(1));
  }

  void FoldColumns(FoldOp op, int64_t offset, int64_t rows, int64_t row_stride, int64_t count, const float* centers,
                   float divisor, float* to) const {
    const Patch patch(in_, offset, row_stride, walks_.kept.run_stride(0));
    FoldRegion region{patch.data, {1, 1, rows}, {0, 0, row_stride}, centers, divisor, in_.dtype};
    PanelBuffer buffer;
    const bool takes_halves = op == FoldOp::kMaximum || (op == FoldOp::kSum && centers == nullptr);
    if (patch.column_stride != 1 || (in_.dtype != DType::kF32 && !takes_halves)) {
      const Panel panel{buffer.values, RoundUp(count, kMaxLanes)};
      if (count < panel.stride) std::fill_n(panel.data, rows * panel.stride, 0);
      LoadPanel(patch, rows, count, panel);
      region = {panel.data, {1, 1, rows}, {0, 0, panel.stride}, centers, divisor, DType::kF32};
    }
    kernels_.fold_columns(op, region, count, to);
  }

  void Compute(const int64_t* offsets, int64_t count, const Tensor& out) const {
    double totals[kWidth];
    if (!across_) {
      for (int64_t i = 0; i < count; ++i) totals[i] = Along(offsets[0] + i * walks_.kept.run_stride(0));
    } else if (reduce_.op != ReduceOp::kVariance) {
      Across(op_, offsets[0], count, nullptr, totals);
    } else {
      SquaresAcross(offsets[0], count, totals);
    }
    if (reduce_.op == ReduceOp::kMean || reduce_.op == ReduceOp::kVariance) {
      const bool corrects = reduce_.op == ReduceOp::kVariance && terms_ > 0;
      const double divisor = corrects ? std::max(terms_ - reduce_.correction, 0.0) : terms_;
      for (int64_t i = 0; i < count; ++i) totals[i] /= divisor;
    }
    StoreRun(totals, count, out, offsets[1], walks_.kept.run_stride(1));
  }

  double Along(int64_t offset) const {
    const StridedWalk& reduced = walks_.reduced;
    const int64_t stride = reduced.run_stride(0);
    double total = Neutral(op_);
    Moments moments;
    ForEachRunOf(reduced, ReduceLoops::kLongestRow, [&](const int64_t* offsets, int64_t length) {
      PanelBuffer buffer;
      StoredRows row{in_.at(offset + offsets[0]), in_.dtype, 0, 1, length};
      if (stride != 1 || reduce_.op == ReduceOp::kVariance) {
        const float* run = FetchRun(in_, offset + offsets[0], stride, length, buffer.values);
        if (reduce_.op == ReduceOp::kVariance) return moments.Add(kernels_, run, length);
        row = {run, DType::kF32, 0, 1, length};
      }
      float part = 0;
      loops_.fold_rows(op_, row, &part);
      total = Merge(op_, total, part);
    });
    return reduce_.op == ReduceOp::kVariance ? moments.squares() : total;
  }

  // If the rows are narrow and adjacent, as the pixels of an RGB image are, several count as one wide row.
  void Across(FoldOp op, int64_t offset, int64_t count, const float* centers, double* totals) const {
    const StridedWalk& reduced = walks_.reduced;
    const int64_t stride = reduced.run_stride(0);
    const int64_t together =
        centers == nullptr && walks_.kept.run_stride(0) == 1 && stride == count ? kWidth / count : 1;
    std::fill_n(totals, kWidth, Neutral(op));
    const auto add = [&](int64_t first, int64_t rows, int64_t columns) {
      float parts[kWidth] = {};
      FoldColumns(op, first, rows, together * stride, columns, centers, 1, parts);
      if (op == FoldOp::kMinimum || op == FoldOp::kMaximum) {
        for (int64_t i = 0; i < columns; ++i) totals[i] = Merge(op, totals[i], parts[i]);
      } else {
        for (int64_t i = 0; i < kWidth; ++i) totals[i] += parts[i];  // A fixed count, which compilers vectorize.
      }
    };
    reduced.ForEachRun(0, reduced.element_count(), kMostRows * together, [&](const int64_t* offsets, int64_t rows) {
      const int64_t rest = rows % together;
      add(offset + offsets[0], rows / together, together * count);
      if (rest != 0) add(offset + offsets[0] + (rows - rest) * stride, 1, rest * count);
    });
    for (int64_t i = together * count - 1; i >= count; --i) totals[i - count] = Merge(op, totals[i - count], totals[i]);
  }

  // The summed squared deviations from a rounded mean, less what the rounding added.
  void SquaresAcross(int64_t offset, int64_t count, double* squares) const {
    double sums[kWidth];
    float centers[kWidth];
    Across(FoldOp::kSum, offset, count, nullptr, sums);
    for (int64_t i = 0; i < kWidth; ++i) centers[i] = static_cast<float>(sums[i] / terms_);
    Across(FoldOp::kSum, offset, count, centers, sums);
    Across(FoldOp::kSumOfSquares, offset, count, centers, squares);
    for (int64_t i = 0; i < count; ++i) {
      squares[i] = std::isfinite(squares[i]) ? std::max(squares[i] - sums[i] * sums[i] / terms_, 0.0)
                                             : Along(offset + i * walks_.kept.run_stride(0));
    }
  }

  const Tensor& in_;
  const LayerLoops& kernels_ = HostLayerLoops();
  const ReduceLoops& loops_ = HostLoops<ReduceLoops>();
  ReduceAttributes reduce_;
  ReductionWalks walks_;
  bool across_;
  FoldOp op_;
  double terms_;
};

Status InferReduce(const Call& call, Results& results) {
  if (call.attributes<ReduceAttributes>().op != ReduceOp::kProduct) return InferAsReplacedInFloats(call, results);
  return Failure(Code::kUnsupported, "a product has no vector form");
}

Status InferReduceSquares(const Call& call, Results& results) {
  const ReduceOp op = call.attributes<ReduceAttributes>().op;
  if (call.input(0).dtype == DType::kF32 && (op == ReduceOp::kSum || op == ReduceOp::kMean))
    return kReduce.infer(call, results);
  return Failure(Code::kUnsupported, "only a sum or a mean of f32 can square its terms");
}

template <FoldOp kSum>
Status RunReduce(const Call& call) {
  Reducing(call, kSum).Run(call);
  return Ok();
}

}  // namespace

constexpr Kernel kVectorReduce = Kernel("vector_reduce")
                                     .Replaces(kReduce)
                                     .Attributes<ReduceAttributes>(PREHEAT_REDUCE_FIELDS)
                                     .Inputs(1)
                                     .Infer(InferReduce)
                                     .Run(RunReduce<FoldOp::kSum>)
                                     .KeepsDimOrder();

constexpr Kernel kVectorReduceSquares = Kernel("vector_reduce_squares")
                                            .Attributes<ReduceAttributes>(PREHEAT_REDUCE_FIELDS)
                                            .Inputs(1)
                                            .Infer(InferReduceSquares)
                                            .Run(RunReduce<FoldOp::kSumOfSquares>)
                                            .KeepsDimOrder();

}  // namespace preheat
