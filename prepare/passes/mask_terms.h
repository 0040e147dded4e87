// Looks through the views, casts and sums with which models put their masks together.
#pragma once

#include <vector>

#include "prepare/graph/ops.h"
#include "prepare/passes/sizes.h"

namespace preheat {

// The axes of attention's scores.
namespace score_axis {
inline constexpr size_t kBatch = 0, kHeads = 1, kQueries = 2, kKeys = 3, kCount = 4;
}  // namespace score_axis

// A value from which some tensor is computed, and the way in which that tensor's axes run through it.
struct MaskTerm {
  static constexpr int64_t kNoAxis = -1;

  // The term of a value that broadcasts to a tensor of this rank.
  static MaskTerm Of(Value* value, size_t rank);

  bool Varies(size_t axis) const { return axes[axis] != kNoAxis; }
  // Returns the node that computes the value, even ahead of time, if it has this kernel.
  const Node* ComputedBy(const Kernel& kernel) const;
  // Returns the term of an operand, for a node that broadcasts its operands.
  MaskTerm Operand(size_t index) const;
  // Goes back through broadcasts, permutes, and the views that only add or drop axes of size 1.
  MaskTerm BeforeViews(SizeFacts& sizes) const;
  // Adds the views that give the value one axis for each of `axes`, which must name all those that it varies along.
  Value* Emit(Builder& b) const;

  Value* value;
  Axes axes;  // For each axis of the tensor, that of the value. It is kNoAxis where the value is repeated.
};

// Splits the mask of an attention node into the terms whose sum it is. They may have narrower dtypes.
std::vector<MaskTerm> AddendsOf(SizeFacts& sizes, Value* mask);

// Whether all elements of `value` come from a constant of ordinary size, such as a table of position biases. Adding
// them to an element of a mask that hides its key then changes nothing.
bool IsModerate(const Value* value);

}  // namespace preheat
