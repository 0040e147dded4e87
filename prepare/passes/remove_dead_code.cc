#include "prepare/passes/remove_dead_code.h"

#include <algorithm>

#include "prepare/graph/prefetched.h"
#include "prepare/graph/value_map.h"

namespace preheat {
namespace {

// Marks the needed values by their ids. A loop's result and its parameter for the same carry are needed together.
std::vector<bool> NeededValues(const Graph& graph, const Method& method, const std::vector<Node*>& nodes) {
  struct Result {
    const Node* node;
    size_t index;
  };
  ValueMap<Result> result_of;  // For the results of conds and loops, and the parameters for carries.
  for (const Node* node : Prefetched(nodes)) {
    for (size_t i = 0; !node->regions.empty() && i < node->outputs.size(); ++i) {
      result_of[node->output(i)] = {node, i};
      if (node->Is(kLoop)) result_of[node->regions[0]->parameters[i + 1]] = {node, i};
    }
  }
  std::vector<bool> needed(graph.value_count());
  for (Values pending = method.body->results(); !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || value->constant || needed[value->id]) continue;
    needed[value->id] = true;
    if (const auto [node, i] = result_of.Get(value); node != nullptr) {
      for (const Region* region : node->regions) pending.push_back(region->results()[i]);
      if (node->Is(kLoop)) {
        pending.insert(pending.end(), {node->output(i), node->input(i + 1)});
        if (node->attributes<LoopAttributes>().is_while != 0) pending.push_back(node->output(0));
      }
    }
    if (const Node* node = value->producer) {
      pending.insert(pending.end(), node->inputs.begin(),
                     node->regions.empty() ? node->inputs.end() : node->inputs.begin() + 1);
    }
  }
  return needed;
}

// Returns `items` without those for unneeded results of `node`. Item `first` belongs to result 0.
Values Kept(const Values& items, size_t first, const Node& node, const std::vector<bool>& needed) {
  Values kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i < first || needed[node.output(i - first)->id]) kept.push_back(items[i]);
  }
  return kept;
}

void DropUnneededResults(Node& node, const std::vector<bool>& needed) {
  const auto is_needed = [&](const Value* result) { return needed[result->id]; };
  if (std::all_of(node.outputs.begin(), node.outputs.end(), is_needed)) return;
  for (Region* region : node.regions) {
    Graph::SetInputs(*region->yield, Kept(region->results(), 0, node, needed));
    region->parameters = Kept(region->parameters, 1, node, needed);
  }
  Graph::SetInputs(node, Kept(node.inputs, 1, node, needed));
  node.outputs = Kept(node.outputs, 0, node, needed);
}

}  // namespace

Error RemoveDeadCode(Graph& graph, Method& method) {
  const std::vector<Node*> nodes = Walk(*method.body);
  // A cond or a loop with a single result is needed as a whole or not at all, like any other node.
  const auto may_be_partly_needed = [](const Node* node) { return !node->regions.empty() && node->outputs.size() > 1; };
  if (graph.MayHave({&kCond, &kLoop}) && std::any_of(nodes.begin(), nodes.end(), may_be_partly_needed)) {
    const std::vector<bool> needed = NeededValues(graph, method, nodes);
    for (Node* node : Prefetched(nodes)) {
      if (!node->regions.empty()) DropUnneededResults(*node, needed);
    }
  }
  for (Node* node : Prefetched({nodes.rbegin(), nodes.rend()})) Graph::EraseIfUnused(*node);
  return {};
}

}  // namespace preheat
