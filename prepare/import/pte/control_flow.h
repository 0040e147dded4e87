// Recovers cond, map and scan from the jumps that the exporter turns them into.
#pragma once

#include <vector>

#include "prepare/import/pte/instructions.h"

namespace preheat::pte {

struct Statement;
using Block = std::vector<Statement>;

// A scan's carry. It holds `initial` at first, and after each iteration what `next` held at the end of the body.
struct Carry {
  int cell;
  int initial;
  int next;
};

// A loop's result, whose rows are what `row` held at the end of each iteration.
struct Stack {
  int cell;
  int row;
};

struct Statement {
  enum class Kind : uint8_t { kStep, kCond, kLoop };

  Kind kind = Kind::kStep;
  size_t step = 0;  // The step's index: for a cond the jump on its predicate, and for a loop the backward jump.
  std::vector<Block> blocks;  // A cond's true and false branches, or a loop's body. They contain no jumps.
  int count = kNoCell;
  int counter = kNoCell;
  std::vector<Carry> carries;
  std::vector<Stack> stacks;
};

Expected<Block> RecoverControlFlow(const MethodCode& code);

}  // namespace preheat::pte
