#include "prepare/passes/remove_dead_code.h"

#include <algorithm>
#include <unordered_map>

namespace preheat {
namespace {

// Marks the needed values by their ids. A loop's result and its parameter for the same carry are needed together.
std::vector<bool> NeededValues(const Graph& graph, const Method& method, const std::vector<Node*>& nodes) {
  std::unordered_map<const Value*, Values> passed_on;  // Dependencies that cross a region's boundary.
  for (const Node* node : nodes) {
    for (size_t i = 0; i < node->outputs.size(); ++i) {
      for (const Region* region : node->regions) passed_on[node->output(i)].push_back(region->results()[i]);
      if (!node->Is(kLoop)) continue;
      Value* carry = node->regions[0]->parameters[i + 1];
      passed_on[carry] = {node->output(i)};
      passed_on[node->output(i)].push_back(node->input(i + 1));
      if (node->attributes<LoopAttributes>().is_while != 0) passed_on[node->output(i)].push_back(node->output(0));
    }
  }
  std::vector<bool> needed(graph.value_count());
  for (Values pending = method.body->results(); !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || value->constant || needed[value->id]) continue;
    needed[value->id] = true;
    if (const auto found = passed_on.find(value); found != passed_on.end()) {
      pending.insert(pending.end(), found->second.begin(), found->second.end());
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
  const std::vector<bool> needed = NeededValues(graph, method, nodes);
  for (Node* node : nodes) {
    if (!node->regions.empty()) DropUnneededResults(*node, needed);
  }
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) Graph::EraseIfUnused(**node);
  return {};
}

}  // namespace preheat
