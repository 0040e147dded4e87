#include "kernels/cpu/elementwise/vector_normalize.h"

#include <optional>

#include "kernels/common/axis_walks.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/axis/norm_loops.h"
#include "kernels/cpu/axis/normalize_in_panels.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/elementwise/moments.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/normalize.h"

namespace preheat {
namespace {

using normalize_operand::kBias;
using normalize_operand::kInput;
using normalize_operand::kOperandCount;
using normalize_operand::kResult;
using normalize_operand::kScale;
using normalize_operand::Operand;

// The runs of the input, the scale and the bias that a task has last converted.
using Runs = RememberedRun[kOperandCount - 1];
static_assert(Moments::kLongestRun <= RememberedRun::kCapacity);

class Normalizing {
 public:
  explicit Normalizing(const Call& call)
      : call_(call),
        normalize_(call.attributes<NormalizeAttributes>()),
        row_(WalkNormalizedAxes(call, normalize_.first_axis, call.output().rank)),
        per_element_(1 / static_cast<double>(row_.element_count())) {}

  const StridedWalk& row() const { return row_; }
  int64_t row_length() const { return row_.element_count(); }

  Standardization Measure(const int64_t* starts, Runs& runs) const {
    Moments moments;
    double squares = 0;
    ForEachRunOf(row_, Moments::kLongestRun, [&](const int64_t* offsets, int64_t count) {
      const float* x = Fetch(kInput, starts, offsets, count, runs);
      if (normalize_.rms == 0) return moments.Add(kernels_, x, count);
      const float sum = kernels_.fold_run(FoldOp::kSumOfSquares, x, count);
      if (std::isfinite(sum)) squares += sum;
      for (int64_t i = 0; !std::isfinite(sum) && i < count; ++i) squares += double{x[i]} * x[i];
    });
    return StandardizationOf(moments.mean(), (squares + moments.squares()) * per_element_ + normalize_.epsilon);
  }

  void Apply(const Standardization& how, const int64_t* starts, Runs& runs) const {
    ForEachRunOf(row_, Moments::kLongestRun, [&](const int64_t* offsets, int64_t count) {
      const auto parameter = [&](Operand operand, const float& neutral) -> FloatRows {
        if (!call_.input(operand - 1).present()) return {&neutral, 0, true};
        const bool repeats = row_.run_stride(operand) == 0;
        return {Fetch(operand, starts, offsets, repeats ? 1 : count, runs), 0, repeats};
      };
      const int64_t offset = starts[kResult] + offsets[kResult];
      const float* x = Fetch(kInput, starts, offsets, count, runs);
      float* to = TargetOfRun(call_.output(), offset, row_.run_stride(kResult), runs[kInput - 1].Release());
      kernels_.standardize(how, x, parameter(kScale, kNoScale), parameter(kBias, kNoBias), count, to);
      FinishRun(to, count, call_.output(), offset, row_.run_stride(kResult));
    });
  }

  // Whether the rows are short, and all have the same scale and bias.
  bool SuitsShortRows(const StridedWalk& rows) const {
    bool suits = row_.rank() == 1 && row_length() <= kShortRow && rows.run_length() > 1;
    for (int axis = 0; axis < rows.rank(); ++axis) {
      suits = suits && rows.stride(axis, kScale) == 0 && rows.stride(axis, kBias) == 0;
    }
    return suits;
  }

  void NormalizeShortRows(const StridedWalk& rows, int64_t begin, int64_t end) const {
    const int64_t length = row_length();
    RunBuffer parameters[2];
    const auto parameter = [&](Operand operand, float neutral) -> const float* {
      float* buffer = parameters[operand - kScale].values;
      const Tensor& given = call_.input(operand - 1);
      if (given.present()) return FetchRun(given, 0, row_.run_stride(operand), length, buffer);
      std::fill_n(buffer, length, neutral);
      return buffer;
    };
    const RowNorm norm{normalize_.rms != 0, static_cast<float>(normalize_.epsilon), parameter(kScale, kNoScale),
                       parameter(kBias, kNoBias)};
    const auto normalize = HostLoops<NormLoops>().normalize_rows;
    rows.ForEachRun(begin, end, RowNorm::kMaxRows, [&](const int64_t* offsets, int64_t count) {
      PanelBuffer on_stack;
      const Panel buffer{on_stack.values, length};
      const Patch x(call_.input(0), offsets[kInput], rows.run_stride(kInput), row_.run_stride(kInput));
      const Patch result(call_.output(), offsets[kResult], rows.run_stride(kResult), row_.run_stride(kResult));
      if (normalize(norm, FetchPanel(x, count, length, buffer), count, length,
                    result.is_panel() ? result.panel() : buffer)) {
        if (!result.is_panel()) StorePanel(buffer, count, length, result);
        return;
      }
      Runs runs;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t starts[kOperandCount] = {offsets[kResult] + i * result.row_stride,
                                               offsets[kInput] + i * x.row_stride};
        Apply(Measure(starts, runs), starts, runs);
      }
    });
  }

 private:
  static constexpr int64_t kShortRow = PanelBuffer::kCapacity / RowNorm::kMaxRows;
  static constexpr float kNoScale = 1;
  static constexpr float kNoBias = -0.0F;

  const float* Fetch(Operand operand, const int64_t* starts, const int64_t* offsets, int64_t count, Runs& runs) const {
    return runs[operand - 1].Fetch(call_.inputs[operand - 1], starts[operand] + offsets[operand],
                                   row_.run_stride(operand), count);
  }

  const Call& call_;
  const VectorKernels& kernels_ = HostVectorKernels();
  NormalizeAttributes normalize_;
  StridedWalk row_;
  double per_element_;
};

void ApplyFormula(const FormulaEpilogue& formula, const Tensor& result, const StridedWalk& rows, const StridedWalk& row,
                  int64_t begin, int64_t end) {
  rows.ForEachRun(begin, end, end, [&](const int64_t* starts, int64_t count) {
    row.ForEachRun([&](const int64_t* offsets, int64_t length) {
      formula.Apply({result.at(starts[kResult] + offsets[kResult]), rows.run_stride(kResult), row.run_stride(kResult)},
                    count, length);
    });
  });
}

// Rows are measured several at a time, so that their divisions and roots overlap. That is not worth
// converting any but the shortest rows of halves twice.
void NormalizeRows(const Call& call, const Normalizing& job, const StridedWalk& rows, int64_t begin, int64_t end) {
  constexpr int64_t kMaxRows = 8;
  const int64_t together =
      std::clamp<int64_t>((IsHalf(call.output().dtype) ? 64 : 2048) / job.row_length(), 1, kMaxRows);
  Runs runs;
  rows.ForEachRun(begin, end, together, [&](const int64_t* offsets, int64_t count) {
    int64_t starts[kMaxRows][kOperandCount];
    Standardization how[kMaxRows];
    for (int64_t row = 0; row < count; ++row) {
      for (int i = 0; i < kOperandCount; ++i) starts[row][i] = offsets[i] + row * rows.run_stride(i);
      how[row] = job.Measure(starts[row], runs);
    }
    for (int64_t row = 0; row < count; ++row) job.Apply(how[row], starts[row], runs);
  });
}

Status RunNormalize(const Call& call) {
  const Normalizing job(call);
  const StridedWalk rows = WalkNormalizedAxes(call, 0, call.attributes<NormalizeAttributes>().first_axis);
  std::optional<FormulaEpilogue> formula;
  if (HasFormula(call)) formula.emplace(call);
  const auto measure_exactly = [](const void* context, const int64_t* starts) {
    Runs runs;
    return static_cast<const Normalizing*>(context)->Measure(starts, runs);
  };
  if (NormalizeInPanels(call, rows, job.row(), measure_exactly, &job, formula ? &*formula : nullptr)) return Ok();
  const bool are_short = job.SuitsShortRows(rows);
  ForEachRange(call, rows.element_count(), job.row_length(), [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
    are_short ? job.NormalizeShortRows(rows, begin, end) : NormalizeRows(call, job, rows, begin, end);
    if (formula) ApplyFormula(*formula, call.output(), rows, job.row(), begin, end);
  });
  return Ok();
}

Status InferVectorNormalize(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplacedInFloats(call, results));
  return CheckFormulaEpilogue(call, results[0]);
}

}  // namespace

constexpr Kernel kVectorNormalize = WithFormula(Kernel("vector_normalize")
                                                    .Replaces(kNormalize)
                                                    .Attributes<NormalizeAttributes>(PREHEAT_NORMALIZE_FIELDS)
                                                    .Inputs(1, 2)
                                                    .Infer(InferVectorNormalize)
                                                    .Run(RunNormalize)
                                                    .MayOverwriteInput(0)
                                                    .KeepsDimOrder());

}  // namespace preheat
