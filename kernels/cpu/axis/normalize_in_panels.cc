// Each of the norm's rows is one column of a panel, or a group of adjacent columns. A column's moments are summed in
// one pass, as deviations from the mean of a sample.
#include "kernels/cpu/axis/normalize_in_panels.h"

#include "kernels/common/partial_walk.h"
#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/axis/norm_loops.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/normalize.h"

namespace preheat {
namespace {

namespace operand = normalize_operand;

constexpr int64_t kUsualColumns = 64;
constexpr int64_t kMaxColumns = 256;
constexpr int64_t kMaxBlockLines = PanelBuffer::kCapacity / kUsualColumns;

// The axis within a row along which the input is adjacent, if that is not the last one. Otherwise -1.
int GroupAxisOf(const StridedWalk& row) {
  for (int axis = 1; axis < row.rank(); ++axis) {
    if (row.stride(axis, operand::kInput) == 1) return axis;
  }
  return -1;
}

class PanelNorm {
 public:
  PanelNorm(const Call& call, const StridedWalk& rows, const StridedWalk& row, int group_axis)
      : call_(call),
        normalize_(call.attributes<NormalizeAttributes>()),
        rows_(rows),
        group_(group_axis < 0 ? 1 : row.size(group_axis)),
        lines_(WalkWithout(row, operand::kOperandCount, group_axis < 0 ? 0 : 1U << group_axis)),
        block_lines_(group_ > kUsualColumns ? PanelBuffer::kCapacity / kMaxColumns : kMaxBlockLines) {
    for (int t = 0; t < operand::kOperandCount; ++t) {
      column_strides_[t] = group_axis < 0 ? rows.run_stride(t) : row.stride(group_axis, t);
      if (t <= operand::kInput) {
        are_rows_adjacent_ = are_rows_adjacent_ && rows.run_stride(t) == group_ * column_strides_[t];
      } else if (call.input(t - 1).present()) {
        by_column_ = by_column_ || rows.run_stride(t) != 0 || column_strides_[t] != 0;
        for (int axis = 0; axis < lines_.rank(); ++axis) by_line_ = by_line_ || lines_.stride(axis, t) != 0;
      }
    }
  }

  bool is_possible() const { return group_ <= kMaxColumns && !(by_line_ && by_column_); }

  // A few long columns get narrow panels, so that there are tasks for several workers. The width must not depend on the
  // number of workers, since it decides which of two NaNs an operation passes on.
  void Run(MeasureRow measure, const void* context, const FormulaEpilogue* formula) const {
    constexpr int64_t kLongColumn = 4096;
    const bool is_shared = rows_.element_count() * group_ <= kUsualColumns && lines_.element_count() >= kLongColumn;
    const int64_t width =
        are_rows_adjacent_ ? std::max<int64_t>((is_shared ? kMaxLanes : kUsualColumns) / group_, 1) : 1;
    ForEachGroup(call_, rows_, width, group_ * lines_.element_count(),
                 [&](const int64_t* starts, int64_t count, std::byte* /*scratch*/) {
                   Task task(*this, starts, count);
                   task.SumDeviations();
                   task.FindFactors(measure, context);
                   task.Apply(formula);
                 });
  }

 private:
  // The work on `count` neighbouring rows.
  class Task {
   public:
    Task(const PanelNorm& norm, const int64_t* starts, int64_t count)
        : norm_(norm), lines_(norm.lines_), starts_(starts), count_(count), columns_(count * norm.group_) {
      const int64_t padded = RoundUp(columns_, kMaxLanes);
      std::fill_n(centers_, padded, 0);
      std::fill_n(sums_, padded, 0);
      std::fill_n(squares_, padded, 0);
    }

    void SumDeviations() {
      if (norm_.normalize_.rms == 0) {
        const int64_t sampled = std::min(lines_.run_length(), norm_.block_lines_);
        loops_.deviations(Fetch(0, sampled, lines_.run_length() / sampled), sampled, columns_, centers_, shifts_,
                          factors_);
        for (int64_t i = 0; i < columns_; ++i) centers_[i] = shifts_[i] * (1 / static_cast<float>(sampled));
      }
      ForEachRunOf(lines_, norm_.block_lines_, [&](const int64_t* offsets, int64_t lines) {
        loops_.deviations(Fetch(offsets[operand::kInput], lines, 1), lines, columns_, centers_, shifts_, factors_);
        for (int64_t i = 0; i < columns_; ++i) {
          sums_[i] += shifts_[i];
          squares_[i] += factors_[i];
        }
      });
    }

    void FindFactors(MeasureRow measure, const void* context) {
      LoadByColumn(operand::kScale, 1, factors_);
      LoadByColumn(operand::kBias, -0.0F, shifts_);
      const int64_t group = norm_.group_;
      const auto lines = static_cast<double>(lines_.element_count());
      const double per_line = 1 / lines;
      const double per_column = 1 / static_cast<double>(group);
      for (int64_t row = 0, first = 0; row < count_; ++row, first += group) {
        double mean = 0;
        double variance = 0;
        double cancelled = 0;
        for (int64_t i = first; i < first + group; ++i) {
          const double shift = norm_.normalize_.rms == 0 ? sums_[i] * per_line : 0;
          mean += (sums_[i] = centers_[i] + shift) * per_column;
          variance += squares_[i] * per_line;
          cancelled += shift * shift;
        }
        for (int64_t i = first; i < first + group; ++i) variance += (sums_[i] - mean) * (sums_[i] - mean);
        variance = std::max(variance - cancelled, 0.0) * per_column + norm_.normalize_.epsilon;
        Standardization how = StandardizationOf(mean, variance);
        // The squares may have overflowed, or the sample may have been far from the mean.
        if (!std::isfinite(variance) || cancelled * per_column > 4 * variance) {
          int64_t starts[operand::kOperandCount];
          for (int t = 0; t < operand::kOperandCount; ++t) starts[t] = starts_[t] + row * norm_.rows_.run_stride(t);
          how = measure(context, starts);
        }
        for (int64_t i = first; i < first + group; ++i) {
          centers_[i] = how.center;
          factors_[i] *= how.factor;
          shifts_[i] -= how.remainder * factors_[i];
        }
      }
    }

    void Apply(const FormulaEpilogue* formula) {
      // Unlike the sums, these results do not depend on the size of a block, so narrow panels get more lines.
      constexpr int64_t kMaxLines = PanelBuffer::kCapacity / kMaxLanes;
      const int64_t block_lines = std::min(PanelBuffer::kCapacity / Buffer().stride, lines_.run_length());
      float scales[kMaxLines];
      float biases[kMaxLines];
      std::fill_n(scales, block_lines, 1);
      std::fill_n(biases, block_lines, -0.0F);
      ForEachRunOf(lines_, block_lines, [&](const int64_t* offsets, int64_t lines) {
        for (const int t : {operand::kScale, operand::kBias}) {
          if (!norm_.by_line_ || !Input(t).present()) continue;
          ConvertRunIn(Input(t), starts_[t] + offsets[t], lines_.run_stride(t), lines,
                       t == operand::kScale ? scales : biases);
        }
        const Patch result = PatchOf(norm_.call_.output(), operand::kResult, offsets[operand::kResult], 1);
        const Panel to = result.is_panel() ? result.panel() : Buffer();
        loops_.standardize({centers_, factors_, shifts_, scales, biases}, Fetch(offsets[operand::kInput], lines, 1),
                           lines, columns_, to);
        if (!result.is_panel()) {
          StorePanel(to, lines, columns_, result);
          buffered_lines_ = 0;
        }
        if (formula != nullptr) formula->Apply({result.data, result.row_stride, result.column_stride}, lines, columns_);
      });
    }

   private:
    const Tensor& Input(int t) const { return norm_.call_.input(t - 1); }
    Panel Buffer() { return {buffer_.values, RoundUp(columns_, kMaxLanes)}; }

    Patch PatchOf(const Tensor& tensor, int t, int64_t offset, int64_t step) const {
      return {tensor, starts_[t] + offset, step * lines_.run_stride(t), norm_.column_strides_[t]};
    }

    // Gives every `step`th line of the input. A panel that the buffer still holds is not loaded again.
    Panel Fetch(int64_t offset, int64_t lines, int64_t step) {
      const Patch patch = PatchOf(Input(operand::kInput), operand::kInput, offset, step);
      if (patch.is_panel()) return patch.panel();
      if (offset != buffered_offset_ || lines != buffered_lines_) LoadPanel(patch, lines, columns_, Buffer());
      buffered_offset_ = offset;
      buffered_lines_ = step == 1 ? lines : 0;
      return Buffer();
    }

    void LoadByColumn(int t, float neutral, float* to) const {
      std::fill_n(to, RoundUp(columns_, kMaxLanes), neutral);
      if (norm_.by_line_ || !Input(t).present()) return;
      LoadPanel({Input(t), starts_[t], norm_.rows_.run_stride(t), norm_.column_strides_[t]}, count_, norm_.group_,
                {to, norm_.group_});
    }

    PanelBuffer buffer_;
    const NormLoops& loops_ = HostLoops<NormLoops>();
    const PanelNorm& norm_;
    const StridedWalk& lines_;
    const int64_t* starts_;
    int64_t count_;
    int64_t columns_;
    int64_t buffered_offset_ = 0;
    int64_t buffered_lines_ = 0;
    double sums_[kMaxColumns];
    double squares_[kMaxColumns];
    float centers_[kMaxColumns];
    float factors_[kMaxColumns];  // Until FindFactors, these two hold the sums of one block.
    float shifts_[kMaxColumns];
  };

  const Call& call_;
  NormalizeAttributes normalize_;
  const StridedWalk& rows_;
  int64_t group_;      // The columns of one row.
  StridedWalk lines_;  // Walks down a column.
  int64_t block_lines_;
  int64_t column_strides_[operand::kOperandCount];
  bool are_rows_adjacent_ = true;
  bool by_line_ = false;  // These say along what the scale or the bias varies.
  bool by_column_ = false;
};

}  // namespace

bool NormalizeInPanels(const Call& call, const StridedWalk& rows, const StridedWalk& row, MeasureRow measure,
                       const void* context, const FormulaEpilogue* formula) {
  const int group_axis = GroupAxisOf(row);
  if (row.run_stride(operand::kInput) == 1 || (group_axis < 0 && rows.run_length() == 1)) return false;
  const PanelNorm norm(call, rows, row, group_axis);
  if (norm.is_possible()) norm.Run(measure, context, formula);
  return norm.is_possible();
}

}  // namespace preheat
