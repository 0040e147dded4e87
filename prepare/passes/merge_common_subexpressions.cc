#include "prepare/passes/merge_common_subexpressions.h"

#include <algorithm>

#include "prepare/graph/prefetched.h"

namespace preheat {
namespace {

// Whether equal operands give equal results. That is not so for a custom operator, which may keep state.
bool IsRepeatable(const Node& node) {
  return node.kernel->infer != nullptr && !node.kernel->random && node.kernel->context == nullptr;
}

bool Encloses(const Region* outer, const Region* region) {
  while (region != outer && region->owner != nullptr) region = region->owner->parent;
  return region == outer;
}

// Equal nodes can have different types, since the file may declare other bounds for one of them.
bool SameType(const Value* a, const Value* b) {
  return a->type.dynamism == b->type.dynamism && SameShape(a->type.shape(), b->type.shape());
}

}  // namespace

Error MergeCommonSubexpressions(Graph& /*graph*/, Method& method) {
  HashIndex<Node> latest;
  for (Node* node : Prefetched(Walk(*method.body))) {
    if (!IsRepeatable(*node)) continue;
    Node*& twin = FindTwin(latest, *node);
    if (twin == nullptr || !Encloses(twin->parent, node->parent) ||
        !std::equal(node->outputs.begin(), node->outputs.end(), twin->outputs.begin(), twin->outputs.end(), SameType)) {
      twin = node;
      continue;
    }
    for (size_t i = 0; i < node->outputs.size(); ++i) Graph::Replace(*node->output(i), *twin->output(i));
    Graph::Erase(*node);
  }
  return {};
}

}  // namespace preheat
