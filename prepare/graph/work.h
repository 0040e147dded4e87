// Keeps the work on constants in proportion to the files that they come from. Past the limit, passes leave constants
// alone, and a Plan whose weights alone would take more is refused.
#pragma once

#include "runtime/kernel.h"
#include "support/error.h"

namespace preheat {

struct Node;

// What a graph's constants have cost so far. See work.h.
struct WorkBudget {
  int64_t source_bytes = 0;  // Of the files, which set the limit.
  int64_t folded = 0;
  int64_t evaluated = 0;
};

// Roughly what a portable kernel does for a call that its shape rule has passed: the bytes that it reads and writes,
// repeated elements counted each time, and its multiplications. Saturates.
int64_t WorkOf(const Call& call);

// The same for a node of constants, with all that its lazy inputs need.
int64_t WorkToEvaluate(const Node& node);

// Whether a node of constants may become a lazy one. If so it is counted.
bool TryChargeFolding(WorkBudget& budget, const Node& node);

// Fails, naming the limit, unless this much more may be evaluated.
Error CheckWorkBudget(const WorkBudget& budget, int64_t work);

}  // namespace preheat
