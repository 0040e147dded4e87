#include "prepare/graph/graph.h"

#include <algorithm>
#include <unordered_set>

#include "prepare/graph/infer.h"
#include "prepare/graph/work.h"
#include "runtime/checksums.h"
#include "support/primitive.h"

namespace preheat {
namespace {

void Unlink(Node& node) {
  (node.previous != nullptr ? node.previous->next : node.parent->first) = node.next;
  if (node.next != nullptr) node.next->previous = node.previous;
  node.parent = nullptr;
}

void LinkBefore(Node& node, Node& before) {
  node.parent = before.parent;
  node.previous = before.previous;
  node.next = &before;
  (before.previous != nullptr ? before.previous->next : before.parent->first) = &node;
  before.previous = &node;
}

void AddUse(Node& user, size_t input) {
  Value* value = user.inputs[input];
  if (value == nullptr || value->constant) return;
  user.use_places[input] = static_cast<uint32_t>(value->users.size());
  value->users.push_back(&user);
  value->use_inputs.push_back(static_cast<uint32_t>(input));
}

// Removes a use in constant time, by moving the value's last use into its place.
void DropUse(Node& user, size_t input) {
  Value* value = user.inputs[input];
  if (value == nullptr || value->constant) return;
  const uint32_t place = user.use_places[input];
  value->users.back()->use_places[value->use_inputs.back()] = place;
  value->users[place] = value->users.back();
  value->use_inputs[place] = value->use_inputs.back();
  value->users.pop_back();
  value->use_inputs.pop_back();
}

void Collect(const Region& region, std::vector<Node*>& nodes) {
  for (Node* node = region.first; node != nullptr; node = node->next) {
    // Nodes mostly lie in the order in which they run, so this is a good guess at one that is needed soon.
    constexpr size_t kAheadBytes = 12 * sizeof(Node);
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(node) + kAheadBytes;
    for (const size_t offset : {size_t{0}, size_t{48}}) __builtin_prefetch(reinterpret_cast<void*>(ahead + offset));
    nodes.push_back(node);
    for (const Region* inner : node->regions) Collect(*inner, nodes);
  }
}

bool IsRemovable(const Node& node) {
  const auto is_used = [](const Value* value) { return !value->users.empty(); };
  return node.parent != nullptr && !node.Is(kYield) && std::none_of(node.outputs.begin(), node.outputs.end(), is_used);
}

// Returns a key that two nodes share exactly if they apply the same kernel and attributes to the same inputs.
std::vector<int64_t> StructuralKey(const Node& node) {
  std::vector<int64_t> key;
  key.reserve(3 + node.inputs.size() + node.dynamic_words.size() + node.attribute_words.size());
  key = {static_cast<int64_t>(reinterpret_cast<intptr_t>(node.kernel)), static_cast<int64_t>(node.inputs.size()),
         static_cast<int64_t>(node.dynamic_words.size())};
  for (const Value* input : node.inputs) key.push_back(input != nullptr ? input->id : -1);
  key.insert(key.end(), node.dynamic_words.begin(), node.dynamic_words.end());
  const size_t first_word = key.size();
  key.insert(key.end(), node.attribute_words.begin(), node.attribute_words.end());
  for (const uint32_t word : node.dynamic_words) key[first_word + word] = 0;
  while (key.size() > first_word && key.back() == 0) key.pop_back();
  return key;
}

}  // namespace

constexpr Kernel kYield("yield");
constexpr Kernel kCond("cond");
constexpr Kernel kLoop = Kernel("loop").Attributes<LoopAttributes>("is_while:b");

Region* Graph::AddRegion(Node* owner) {
  Region& region = regions_.emplace_back();
  region.owner = owner;
  region.first = region.yield = &nodes_.emplace_back(&list_pool_);
  region.yield->kernel = &kYield;
  region.yield->parent = &region;
  if (owner != nullptr) owner->regions.push_back(&region);
  return &region;
}

Value* Graph::AddValue(const TensorType& type) {
  Value& value = values_.emplace_back(&list_pool_);
  value.id = static_cast<int>(values_.size() - 1);
  value.type = type;
  return &value;
}

Value* Graph::AddParameter(Region& region, const TensorType& type) {
  return region.parameters.emplace_back(AddValue(type));
}

Node* Graph::AddNode(const Kernel& kernel, const Values& inputs, Node& before) {
  Node& node = nodes_.emplace_back(&list_pool_);
  node.kernel = &kernel;
  if (std::find(added_kernels_.begin(), added_kernels_.end(), &kernel) == added_kernels_.end())
    added_kernels_.push_back(&kernel);
  LinkBefore(node, before);
  SetInputs(node, inputs);
  return &node;
}

bool Graph::MayHave(std::initializer_list<const Kernel*> kernels) const {
  const auto runs_as = [](const Kernel* added, const Kernel* kernel) {
    return added == kernel || &PrimitiveOf(*added) == kernel;
  };
  return std::find_first_of(added_kernels_.begin(), added_kernels_.end(), kernels.begin(), kernels.end(), runs_as) !=
         added_kernels_.end();
}

Value* Graph::AddOutput(Node& node, const TensorType& type) {
  Value* value = node.outputs.emplace_back(AddValue(type));
  value->producer = &node;
  return value;
}

Value* Graph::Fold(const Node& node, size_t index) {
  Node*& lazy = FindTwin(folded_, node);
  if (lazy == nullptr) {
    lazy = &nodes_.emplace_back(&list_pool_);
    lazy->kernel = node.kernel;
    lazy->inputs = node.inputs;
    lazy->attribute_words = node.attribute_words;
    lazy->dynamic_words = node.dynamic_words;
    lazy->origin = node.origin;
    for (const Value* output : node.outputs) {
      Value* constant = AddOutput(*lazy, TensorType::Of(output->type.dtype, output->type.shape()));
      constant->constant = true;
      constant->estimate = output->estimate;
    }
    lazy->work = WorkToEvaluate(*lazy);
    lazy->work_budget = &work_budget;
  }
  return lazy->outputs[index];
}

void Graph::SetInputs(Node& node, Values inputs) {
  for (size_t i = 0; i < node.inputs.size(); ++i) DropUse(node, i);
  node.inputs = std::move(inputs);
  node.use_places.resize(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) AddUse(node, i);
}

void Graph::SetInput(Node& node, size_t index, Value* value) {
  DropUse(node, index);
  node.inputs[index] = value;
  AddUse(node, index);
}

void Graph::Replace(Value& from, Value& to) {
  if (&from == &to) return;
  const bool is_new = !to.constant && to.producer != nullptr && to.users.empty();
  if (is_new && to.source < 0) to.source = from.source;
  if (is_new && (from.pinned || from.type.is_static())) static_cast<void>(Declare(to, from.type));
  for (size_t use = 0; use < from.users.size(); ++use) {
    from.users[use]->inputs[from.use_inputs[use]] = &to;
    AddUse(*from.users[use], from.use_inputs[use]);
  }
  // Gives the memory back, since a chain of replacements hands the same uses on and on.
  from.users = PooledVector<Node*>(from.users.get_allocator());
  from.use_inputs = PooledVector<uint32_t>(from.use_inputs.get_allocator());
}

void Graph::MoveBefore(Node& node, Node& before) {
  Unlink(node);
  LinkBefore(node, before);
}

void Graph::Erase(Node& node) {
  for (const Region* region : node.regions) {
    for (Node* inner : Walk(*region)) {
      SetInputs(*inner, {});
      inner->parent = nullptr;
    }
  }
  SetInputs(node, {});
  Unlink(node);
}

void Graph::EraseIfUnused(Node& node) {
  if (!IsRemovable(node)) return;
  std::vector<Node*> candidates = {&node};
  while (!candidates.empty()) {
    Node& candidate = *candidates.back();
    candidates.pop_back();
    if (!IsRemovable(candidate)) continue;
    for (const Value* input : candidate.inputs) {
      if (input != nullptr && input->producer != nullptr) candidates.push_back(input->producer);
    }
    Erase(candidate);
  }
}

std::vector<Node*> Walk(const Region& region) {
  std::vector<Node*> nodes;
  Collect(region, nodes);
  return nodes;
}

Values Captures(const Node& node) {
  Values captures;
  std::unordered_set<const Value*> seen;
  for (const Region* region : node.regions) {
    for (const Node* inner : Walk(*region)) {
      seen.insert(inner->parent->parameters.begin(), inner->parent->parameters.end());
      for (Value* input : inner->inputs) {
        if (input != nullptr && !input->constant && seen.insert(input).second) captures.push_back(input);
      }
      seen.insert(inner->outputs.begin(), inner->outputs.end());
    }
  }
  return captures;
}

Node* Producer(const Value* value, const Kernel& kernel) {
  const bool computed = value != nullptr && !value->constant && value->producer != nullptr;
  return computed && value->producer->Is(kernel) ? value->producer : nullptr;
}

Node* ExclusiveProducer(const Value* value, const Kernel& kernel) {
  Node* producer = Producer(value, kernel);
  return producer != nullptr && value->users.size() == 1 && value->users[0]->parent == producer->parent ? producer
                                                                                                        : nullptr;
}

Node*& FindTwin(HashIndex<Node>& index, const Node& node) {
  const std::vector<int64_t> key = StructuralKey(node);
  return index.Find(Checksum({reinterpret_cast<const std::byte*>(key.data()), key.size() * sizeof(int64_t)}),
                    [&](const Node& other) { return StructuralKey(other) == key; });
}

}  // namespace preheat
