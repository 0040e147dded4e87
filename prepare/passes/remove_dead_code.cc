#include "prepare/passes/remove_dead_code.h"

namespace preheat {

Error RemoveDeadCode(Graph& /*graph*/, Method& method) {
  const std::vector<Node*> nodes = Walk(*method.body);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) Graph::EraseIfUnused(**node);
  return {};
}

}  // namespace preheat
