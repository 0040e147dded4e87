// Finds, from a Plan alone, the nodes of a method that are likely to be slower than they need be.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace preheat {

class Plan;
struct MethodCode;

struct SlowNode {
  size_t index;
  std::string kernel;
  std::string origin;
  std::string type;  // That of the node's largest tensor, or for a packing node that of what it packs.
  std::string reason;
};

struct SlowNodes {
  static SlowNodes Of(const Plan& plan, const MethodCode& code);

  std::vector<SlowNode> portable;  // Views are left out, and so are nodes too small to matter.
  std::vector<SlowNode> packed_each_call;
};

}  // namespace preheat
