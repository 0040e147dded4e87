#include "kernels/cpu/formula/evaluator.h"

#include <utility>

#include "kernels/cpu/elementwise/blocks.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

constexpr int64_t kStackBytes = 16384;
constexpr int64_t kMaxSlotBytes = 8192;
constexpr int64_t kShortRow = 64;
constexpr int64_t kFewColumns = 16;
constexpr int64_t kManyRows = 64;

bool IsResultOfStep(int source) { return source >= FormulaStep::kFirstResult && source != FormulaStep::kNumber; }

}  // namespace

// One call of Run. A tensor whose layout does not suit the loops is staged, which means that it passes through a slot.
class Evaluator::Pass {
 public:
  Pass(const Evaluator& evaluator, const Grid* grids, const int64_t* const* tables, int64_t rows, int64_t columns)
      : evaluator_(evaluator), grids_(grids), tables_(tables), rows_(rows), columns_(columns) {
    first_slot_ = evaluator.shares_result_slot_ && !MayWorkInResult() ? 0 : 1;
    int slots = evaluator.slot_count_ + evaluator.conversion_count_;
    int64_t element_bytes = evaluator.slot_element_bytes_;
    bool crosses = false;
    for (int t = 0; t < evaluator.tensor_count_; ++t) {
      staged_in_[t] = TableOf(t) != nullptr || IsStaged(grids[t], t == 0) ? slots++ : kDirect;
      if (staged_in_[t] == kDirect) continue;
      element_bytes = std::max(element_bytes, ElementBytes(evaluator.types_[t]));
      crosses = crosses || (grids[t].row_stride > 0 && grids[t].row_stride < grids[t].column_stride);
    }
    shape_.rows = rows;
    shape_.columns = columns;
    slot_bytes_ = RoundUp(rows * columns * element_bytes, kAlignment);
    slots -= first_slot_;
    const bool is_one_loop = slots == 0 && evaluator.steps_.size() == 1;
    if (is_one_loop || (slot_bytes_ <= kMaxSlotBytes && slots * slot_bytes_ <= kStackBytes)) return;
    slot_bytes_ = std::min(kMaxSlotBytes, kStackBytes / std::max(slots, 1) / kAlignment * kAlignment);
    shape_ = BlockShape(rows, columns, slot_bytes_ / element_bytes, crosses);
  }

  void Run() {
    for (int64_t column = 0; column < columns_; column += shape_.columns) {
      for (int64_t row = 0; row < rows_; row += shape_.rows) {
        RunBlock(row, column, std::min(shape_.rows, rows_ - row), std::min(shape_.columns, columns_ - column));
      }
    }
  }

 private:
  static constexpr int kDirect = -1;

  // Short rows are staged so that they join into one. That always pays for an operand whose rows are all the same, such
  // as one value for each channel, since it is staged only once. Spreading one element over each row is slow unless
  // rows are very short.
  bool IsStaged(const Grid& grid, bool is_result) const {
    if (grid.column_stride != 1 && (grid.column_stride != 0 || is_result)) return true;
    if (rows_ == 1 || columns_ >= kShortRow || grid.row_stride == columns_ * grid.column_stride) return false;
    if (grid.column_stride == 0)
      return columns_ <= (evaluator_.wants_long_rows_ ? kFewColumns : CopyLoops::kMaxPlanes) &&
             rows_ >= CopyLoops::kMinCount;
    return evaluator_.wants_long_rows_ || (grid.row_stride == 0 && rows_ >= kManyRows);
  }

  // Memory is quickest if the step that first reads the operands also writes to the result. That must not overwrite an
  // operand, and would keep short rows apart.
  bool MayWorkInResult() const {
    for (int t = 1; t < evaluator_.tensor_count_; ++t) {
      if (grids_[t].data == grids_[0].data) return false;
    }
    return rows_ == 1 || columns_ >= kShortRow || grids_[0].row_stride == columns_;
  }

  std::byte* Slot(int slot) { return stack_ + (slot - first_slot_) * slot_bytes_; }

  const int64_t* TableOf(int t) const { return tables_ != nullptr ? tables_[t] : nullptr; }

  Grid CornerOf(int t, int64_t row, int64_t column) const {
    const Grid& grid = grids_[t];
    const int64_t offset = row * grid.row_stride + column * grid.column_stride;
    return {grid.data + offset * ElementBytes(evaluator_.types_[t]), grid.row_stride, grid.column_stride};
  }

  // Copies a block of an operand into its slot, unless the block above has left the same elements there.
  void Stage(int t, int64_t row, int64_t column, int64_t rows, int64_t columns) {
    const Grid from = CornerOf(t, row, column);
    if (from.row_stride == 0 && row > 0) return;
    std::byte* to = Slot(staged_in_[t]);
    const int64_t bytes = ElementBytes(evaluator_.types_[t]);
    const int64_t row_bytes = columns * bytes;
    int64_t done = from.row_stride == 0 ? 1 : rows;
    const int64_t* table = TableOf(t);
    if (table == nullptr) CopyGrid(from, {to, columns, 1}, done, columns, bytes);
    for (int64_t i = 0; table != nullptr && i < done; ++i) {
      HostLoops<CopyLoops>().gather({from.data + i * from.row_stride * bytes, 0, to + i * row_bytes, bytes,
                                     table + column, 1, bytes, columns, bytes});
    }
    for (; done < rows; done *= 2) std::memcpy(to + done * row_bytes, to, std::min(done, rows - done) * row_bytes);
  }

  void RunBlock(int64_t row, int64_t column, int64_t rows, int64_t columns) {
    // The operands and the results of the steps, by the numbers that steps know them by.
    TypedRows values[FormulaStep::kFirstResult + Formula::kMaxSteps];
    TypedRows result;
    for (int t = 0; t < evaluator_.tensor_count_; ++t) {
      TypedRows& value = t == 0 ? result : values[t - 1];
      if (staged_in_[t] == kDirect) {
        const Grid grid = CornerOf(t, row, column);
        value = {grid.data, grid.row_stride, evaluator_.types_[t], grid.column_stride == 0};
      } else {
        value = {Slot(staged_in_[t]), columns, evaluator_.types_[t], false};
        if (t > 0) Stage(t, row, column, rows, columns);
      }
    }

    const Span<const FormulaStep> steps = evaluator_.steps_;
    for (size_t index = 0; index < steps.size(); ++index) {
      const FormulaStep& step = steps[index];
      const int slot = evaluator_.slots_[index];
      const bool is_in_result = slot < first_slot_ || index + 1 == steps.size();
      TypedRows& target = values[FormulaStep::kFirstResult + index];
      target = {is_in_result ? result.data : Slot(slot), is_in_result ? result.stride : columns, step.dtype(), false};
      std::memcpy(number_, &step.number, sizeof(step.number));
      const TypedRows number{number_, 0, DType{step.number_type}, true};
      const TypedRows* sources[3];
      for (int i = 0, count = step.arity(); i < count; ++i) {
        sources[i] = step.sources[i] == FormulaStep::kNumber ? &number : &values[step.sources[i]];
      }
      evaluator_.runners_[index].Run(step, sources, target, rows, columns, {Slot(evaluator_.slot_count_), slot_bytes_});
    }
    if (staged_in_[0] == kDirect) return;
    CopyGrid({result.data, columns, 1}, CornerOf(0, row, column), rows, columns, ElementBytes(result.dtype));
  }

  alignas(kAlignment) std::byte stack_[kStackBytes + kOverreadBytes];
  std::byte number_[sizeof(int64_t) + kOverreadBytes];
  const Evaluator& evaluator_;
  const Grid* grids_;
  const int64_t* const* tables_;
  int64_t rows_;
  int64_t columns_;
  BlockShape shape_;
  int64_t slot_bytes_;
  int first_slot_;  // The first that lies on the stack. It is 1 if slot 0 is the result itself.
  int staged_in_[1 + Formula::kMaxOperands];
};

Evaluator::Evaluator(const Formula& formula, Span<const Tensor* const> operands)
    : steps_(formula.steps()), tensor_count_(1 + static_cast<int>(operands.size())) {
  const int last = static_cast<int>(steps_.size()) - 1;
  types_[0] = steps_[last].dtype();
  for (int t = 1; t < tensor_count_; ++t) types_[t] = operands[t - 1]->dtype;

  // Slots are given out backwards, so a result gets one at its last use and gives it up at its own step. A step may
  // overwrite a source only if their elements have one size, which is sure in a step that has one dtype.
  uint32_t placed_steps = uint32_t{1} << last;
  uint64_t busy_slots = 1;
  slots_[last] = 0;
  const auto place = [&](int index) {
    if ((placed_steps >> index & 1) != 0) return;
    placed_steps |= uint32_t{1} << index;
    const uint64_t unfit_slots = steps_[index].dtype() == types_[0] ? 0 : 1;
    slots_[index] = static_cast<uint8_t>(__builtin_ctzll(~(busy_slots | unfit_slots)));
    busy_slots |= uint64_t{1} << slots_[index];
    shares_result_slot_ = shares_result_slot_ || slots_[index] == 0;
    slot_count_ = std::max(slot_count_, slots_[index] + 1);
    slot_element_bytes_ = std::max(slot_element_bytes_, ElementBytes(steps_[index].dtype()));
  };
  for (int index = last; index >= 0; --index) {
    const FormulaStep& step = steps_[index];
    DType types[3];
    bool has_one_dtype = true;
    for (int i = 0; i < step.arity(); ++i) {
      types[i] = formula.TypeOf(step, i, operands);
      has_one_dtype = has_one_dtype && types[i] == step.dtype();
    }
    place(index);
    const uint64_t own_slot = uint64_t{1} << slots_[index];
    if (has_one_dtype) busy_slots &= ~own_slot;
    for (int i = 0; i < step.arity(); ++i) {
      if (IsResultOfStep(step.sources[i])) place(step.sources[i] - FormulaStep::kFirstResult);
    }
    if (!has_one_dtype) busy_slots &= ~own_slot;
    runners_[index] = StepRunner(step, types);
    conversion_count_ = std::max(conversion_count_, runners_[index].conversion_count());
    wants_long_rows_ = wants_long_rows_ || runners_[index].wants_long_rows();
  }
  if (conversion_count_ > 0) slot_element_bytes_ = std::max<int64_t>(slot_element_bytes_, sizeof(float));
}

void Evaluator::Run(Grid* grids, int64_t rows, int64_t columns, const int64_t* const* tables) const {
  if (columns == 1) {
    for (int t = 0; t < tensor_count_; ++t) grids[t] = {grids[t].data, 0, rows > 1 ? grids[t].row_stride : 1};
    std::swap(rows, columns);
  }
  Pass(*this, grids, tables, rows, columns).Run();
}

}  // namespace preheat
