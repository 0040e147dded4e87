// The formula that a kernel applies to its own result while that is in the cache. See WithFormula in formula.h.
#pragma once

#include <optional>

#include "kernels/common/strided_walk.h"
#include "kernels/cpu/formula/evaluator.h"

namespace preheat {

inline bool HasFormula(const Call& call) {
  return call.attribute_words.size() > kFirstFormulaWord && call.attribute_words[kFirstFormulaWord] != 0 &&
         TakesFormula(*call.kernel);
}

// The part of a shape rule that checks the call's formula and its operands, if it has one.
Status CheckFormulaEpilogue(const Call& call, const TensorType& result);

// It finds a block's place among the other operands from the block's address, so a kernel need not know of them.
class FormulaEpilogue {
 public:
  // A call costs about as much as a step over a few hundred elements, so blocks should be at least this large.
  static constexpr int64_t kEfficientElements = 1024;

  // The call must have a formula.
  explicit FormulaEpilogue(const Call& call);
  FormulaEpilogue(const FormulaEpilogue&) = delete;
  FormulaEpilogue& operator=(const FormulaEpilogue&) = delete;

  // Applies the formula to a grid of the result's elements.
  void Apply(const Grid& block, int64_t rows, int64_t columns) const;

 private:
  void ApplyToRuns(const std::byte* first, int64_t row_stride, int64_t rows, int64_t columns) const;

  // The result, and then the formula's operands.
  struct Tensors {
    Tensors(const Call& call, const Tensor& result);
    Span<const Tensor* const> all() const { return {items, count}; }
    Span<const Tensor* const> operands() const { return {items + 1, count - 1}; }

    const Tensor* items[1 + Formula::kMaxOperands];
    size_t count = 2;
  };
  friend Status CheckFormulaEpilogue(const Call& call, const TensorType& result);

  Tensors tensors_;
  Formula formula_;
  std::optional<Evaluator> evaluator_;  // It is absent from a build that leaves out formulas.
  WideStridedWalk walk_;
};

}  // namespace preheat
