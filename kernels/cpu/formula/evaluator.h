#pragma once

#include "kernels/cpu/copy/grid_copy.h"
#include "kernels/cpu/formula/step_runner.h"

namespace preheat {

// Evaluates a formula a block at a time: every step runs over the whole block, which is small enough for the results in
// between to stay in the level 1 cache. They lie in slots on the stack. Several threads may share one evaluator.
class Evaluator {
 public:
  // The formula must have passed its check for these operands, and must outlive this.
  Evaluator(const Formula& formula, Span<const Tensor* const> operands);

  // Computes a grid that is not empty. `grids` has the result and then each operand, and may be changed. The result may
  // be an operand with the same strides and element size.
  //
  // The columns of an operand need not be evenly spaced: if `tables` has an entry for its grid, that lists their
  // offsets in elements. The grid's column stride must then be 0, and there must be several columns.
  void Run(Grid* grids, int64_t rows, int64_t columns, const int64_t* const* tables = nullptr) const;

 private:
  class Pass;

  Span<const FormulaStep> steps_;
  int tensor_count_;  // The result and the operands.
  DType types_[1 + Formula::kMaxOperands];
  StepRunner runners_[Formula::kMaxSteps];
  // Where each step leaves its result. Slot 0 is that of the last step, which earlier steps may use too.
  uint8_t slots_[Formula::kMaxSteps];
  int slot_count_ = 1;
  bool shares_result_slot_ = false;
  int conversion_count_ = 0;
  int64_t slot_element_bytes_ = 1;
  bool wants_long_rows_ = false;
};

}  // namespace preheat
