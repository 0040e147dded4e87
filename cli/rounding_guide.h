// Tells rounding from faults where a network amplifies rounding.
//
// A last bit that differs can flip a tie in a top-k, or move a quantized value by a step that later layers spread. The
// outputs of two sound Plans then differ by far more than any tolerance. To tell this from a fault, the plain Plan runs
// again, and wherever the optimized Plan had the same tensor up to rounding, it continues from the optimized Plan's
// bits. Both then make the same choices, so whatever difference is left is a fault.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "cli/trace.h"

namespace preheat::cli {

class RoundingGuide {
 public:
  // `optimized` must have its nodes, and must outlive the guide.
  explicit RoundingGuide(const Trace& optimized);

  // Returns the optimized Plan's rounding of a result of the plain Plan, in the shape of `plain`, or nullopt if it has
  // none. Tensors are matched by their contents, because passes permute and reshape them. `is_quantized` says that
  // `plain` holds integers that were rounded from floats.
  std::optional<Value> Match(const Value& plain, bool is_quantized);

 private:
  // The optimized Plan's tensors of one dtype and size, in the order in which they were computed.
  struct Candidates {
    std::vector<const Value*> tensors;
    size_t next = 0;  // The search starts after the last match, since both Plans run in much the same order.
  };

  std::map<std::pair<preheat_dtype, size_t>, Candidates> candidates_;
};

}  // namespace preheat::cli
