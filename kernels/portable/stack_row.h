#pragma once

#include "runtime/kernel.h"

namespace preheat {

struct StackRowAttributes {
  int64_t index;
  int64_t count;
};

// stack_row(stack, row) has `count` rows of row's shape: the stack's rows before `index`, then `row`, then undefined
// ones. It gathers a loop's results. At index 0 the stack is not read, and may have any shape of the right rank.
extern const Kernel kStackRow;

}  // namespace preheat
