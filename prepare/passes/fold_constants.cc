#include "prepare/passes/fold_constants.h"

#include <algorithm>

#include "prepare/graph/evaluate.h"

namespace preheat {
namespace {

bool IsFoldable(const Node& node) {
  const auto is_constant = [](const Value* input) { return input == nullptr || input->constant; };
  const auto is_static = [](const Value* output) { return output->type.is_static(); };
  return node.kernel->infer != nullptr && !node.kernel->random &&
         std::all_of(node.inputs.begin(), node.inputs.end(), is_constant) &&
         std::all_of(node.outputs.begin(), node.outputs.end(), is_static) && IsShallow(node);
}

bool Inflates(const Node& node) {
  constexpr int64_t kHarmlessBytes = 16 << 10;
  int64_t growth = 0;
  for (const Value* output : node.outputs) growth += output->type.ByteSize();
  for (const Value* input : node.inputs) growth -= input != nullptr ? input->type.ByteSize() : 0;
  return growth > kHarmlessBytes;
}

void Fold(Graph& graph, Node& node) {
  for (size_t i = 0; i < node.outputs.size(); ++i) Graph::Replace(*node.output(i), *graph.Fold(node, i));
  Graph::Erase(node);
}

}  // namespace

Error FoldConstants(Graph& graph, Method& method) {
  for (Node* node : Walk(*method.body)) {
    if (!node->kernel->packs && IsFoldable(*node) && !Inflates(*node)) Fold(graph, *node);
  }
  return {};
}

Error FoldPrepack(Graph& graph, Method& method) {
  for (Node* node : Walk(*method.body)) {
    if (node->kernel->packs && IsFoldable(*node)) Fold(graph, *node);
  }
  return {};
}

}  // namespace preheat
