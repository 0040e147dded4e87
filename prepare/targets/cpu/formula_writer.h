#pragma once

#include <optional>
#include <vector>

#include "kernels/cpu/formula/formula.h"
#include "prepare/graph/graph.h"

namespace preheat {

// Elementwise nodes as one Formula.
struct WrittenFormula {
  // Translates nodes that are in execution order, and of which the last gives the result. If `first_operand` is set, it
  // becomes operand 0. It returns nothing if some node has no equivalent, or if there are too many steps or operands.
  static std::optional<WrittenFormula> Of(const std::vector<Node*>& nodes, Value* first_operand = nullptr);

  std::vector<int64_t> words;
  Values operands;
  bool has_fast_loop = false;  // Some step is faster than its primitive's portable kernel.
};

}  // namespace preheat
