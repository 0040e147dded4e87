#include "prepare/passes/normalize_constant_layout.h"

#include "kernels/portable/copy.h"
#include "prepare/graph/builder.h"
#include "prepare/graph/prefetched.h"

namespace preheat {
namespace {

bool HasOddLayout(const TensorType& type) { return !type.IsRowMajor() && !type.IsChannelsLast(); }

void MakeContiguous(TensorType& type) {
  if (HasOddLayout(type)) type = TensorType::Of(type.dtype, type.shape());
}

// Returns a contiguous copy of a slot as a lazy constant. All readers of the slot get the same one.
Value* ContiguousCopy(Graph& graph, Value* slot, Node& reader) {
  Builder b(graph, reader);
  Node* copy = b.Add(kCopy, {slot})->producer;
  if (!b.ok()) return slot;
  Value* contiguous = graph.Fold(*copy);
  Graph::Erase(*copy);
  return contiguous;
}

}  // namespace

void NormalizeStateLayout(Graph& graph) {
  for (State& state : graph.states) MakeContiguous(state.type);
}

Error NormalizeConstantLayout(Graph& graph, Method& method) {
  NormalizeStateLayout(graph);
  const Values& parameters = method.body->parameters;
  for (size_t i = parameters.size() - method.states.size(); i < parameters.size(); ++i)
    MakeContiguous(parameters[i]->type);
  for (Node* node : Prefetched(Walk(*method.body))) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      Value* input = node->inputs[i];
      if (input == nullptr || input->slot == nullptr || !HasOddLayout(input->type)) continue;
      Graph::SetInput(*node, i, ContiguousCopy(graph, input, *node));
    }
  }
  return {};
}

}  // namespace preheat
