// Keeps the work on constants in proportion to the files that they come from. Past the limit, passes leave constants
// alone, and a Plan whose weights alone would take more is refused.
#pragma once

#include "runtime/kernel.h"
#include "support/error.h"

namespace preheat {

struct Node;

// The work that a graph's constants have cost so far.
struct WorkBudget {
  int64_t source_bytes = 0;  // The size of the model's files, which sets the limit.
  int64_t folded = 0;
  int64_t evaluated = 0;
};

// Estimates a portable kernel's work for a call that its shape rule has passed: the bytes that it reads and writes,
// with repeated elements counted each time, plus its multiplications. The sum saturates.
int64_t WorkOf(const Call& call);

// Estimates the work of evaluating a node of constants, including that of its lazy inputs.
int64_t WorkToEvaluate(const Node& node);

// Returns whether the budget allows a node of constants to be folded, and if so charges the node's work to it.
bool TryChargeFolding(WorkBudget& budget, const Node& node);

// Fails with a message that names the limit, unless the budget allows this much more evaluation.
Error CheckWorkBudget(const WorkBudget& budget, int64_t work);

}  // namespace preheat
