#include "prepare/import/eager/known_values.h"

#include <algorithm>

#include "prepare/graph/builder.h"
#include "prepare/graph/evaluate.h"

namespace preheat::eager {
namespace {

constexpr int64_t kSmallElements = 4096;
constexpr int64_t kCheapElements = 1 << 18;

bool IsPure(const Node& node) {
  const auto is_static = [](const Value* output) { return output->type.is_static(); };
  return node.kernel->infer != nullptr && !node.kernel->random && node.kernel->context == nullptr &&
         std::all_of(node.outputs.begin(), node.outputs.end(), is_static);
}

// Evaluates a lazy constant. Returns null if that fails, in which case the method reports the error when it runs.
Value* Computed(Graph& graph, Value* constant) {
  std::vector<std::byte> bytes(constant->type.ByteSize() + kAlignment + kOverreadBytes);
  std::byte* aligned = bytes.data() + (-reinterpret_cast<uintptr_t>(bytes.data()) & (kAlignment - 1));
  return EvaluateInto(*constant, LocalTensor(constant->type, aligned)).ok() ? graph.AddLiteral(constant->type, aligned)
                                                                            : nullptr;
}

}  // namespace

// Returns what is known of a value, or null if its producer has not been folded yet.
const KnownValues::Known* KnownValues::Find(Value* value) {
  if (const auto found = known_.find(value); found != known_.end()) return &found->second;
  if (value->constant) return &(known_[value] = {value, value->slot != nullptr ? 0 : value->type.ElementCount()});
  return value->producer == nullptr || !IsPure(*value->producer) ? &known_[value] : nullptr;
}

void KnownValues::Fold(const Node& node) {
  for (const Value* output : node.outputs) known_[output] = {};
  Node equal = node;
  int64_t cost = 0;
  for (Value*& input : equal.inputs) {
    if (input == nullptr) continue;
    const Known& known = *Find(input);
    if (known.constant == nullptr) return;
    cost =
        SaturatingAdd(cost, SaturatingAdd(known.cost, node.kernel->view != nullptr ? 0 : input->type.ElementCount()));
    input = known.constant;
  }
  if (!IsShallow(equal)) return;
  for (const Value* output : node.outputs) cost = SaturatingAdd(cost, output->type.ElementCount());
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Known known{graph_.Fold(equal, i), cost};
    if (known.constant->type.ElementCount() <= kSmallElements && cost <= kCheapElements) {
      heap_.Spend(static_cast<size_t>(cost) * sizeof(double));
      known = {Computed(graph_, known.constant), 0};
    }
    known_[node.outputs[i]] = known;
  }
}

Value* KnownValues::Constant(Value* value) {
  for (Values pending = {value}; !pending.empty();) {
    if (heap_.exhausted()) return nullptr;
    if (Find(pending.back()) != nullptr) {
      pending.pop_back();
      continue;
    }
    const Node& node = *pending.back()->producer;
    const size_t waiting = pending.size();
    for (Value* input : node.inputs) {
      if (input != nullptr && Find(input) == nullptr) pending.push_back(input);
    }
    if (pending.size() == waiting) Fold(node);
  }
  return Find(value)->constant;
}

}  // namespace preheat::eager
