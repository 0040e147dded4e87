// Picks among the items of a list by positions that depend on data. The items are stacked into one tensor, so they must
// be numbers, known strings or tensors, all of one type, or tuples of those.
#pragma once

#include "prepare/import/ptl/eager.h"

namespace preheat::ptl {

// Returns the item at each position, which is an i64 scalar. A negative one counts from the end.
Items Pick(Machine& m, const Items& items, const Values& positions);

// Returns the items in order. Each tensor among them must have one element.
Items SortAtRunTime(Machine& m, const Items& items, bool descending);

// Returns the position of a computed number among known integers, or their count if it is none of them.
Value* FindAtRunTime(Machine& m, const Items& integers, Value* number);

}  // namespace preheat::ptl
