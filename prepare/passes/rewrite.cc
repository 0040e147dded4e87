#include "prepare/passes/rewrite.h"

#include <algorithm>

#include "prepare/graph/prefetched.h"
#include "prepare/passes/fold_constants.h"

namespace preheat {
namespace {

// These limit the rewrites of nodes that rules have built. Otherwise moving a node up a chain takes quadratic time.
constexpr int64_t kRewritesPerNode = 4;
constexpr int64_t kSpareRewrites = 1024;

// Whether the types allow a replacement. If the file declares a dynamic result static, that is checked at run time, and
// only a new node can take over the check.
bool CanReplace(const Value& old, const Value& replacement, bool is_new) {
  return old.type.dtype == replacement.type.dtype && SameShape(old.type.shape(), replacement.type.shape()) &&
         (is_new || replacement.type.is_static() || !old.type.is_static());
}

class Driver {
 public:
  Driver(Graph& graph, const Rules& repeated) : graph_(graph), repeated_(repeated) {}

  void Visit(Node& original, const Rules& once) {
    // Sizes are derived in graph order, so that no derivation has to recurse far back.
    for (Value* output : original.outputs) {
      if (original.parent != nullptr && !output->type.is_static()) sizes_.Of(output);
    }
    if (!TryRules(original, once)) TryRules(original, repeated_);
    rewrites_left_ += kRewritesPerNode;
    while (!pending_.empty()) {
      Node& node = *pending_.back();
      pending_.pop_back();
      if (node.parent != nullptr && !FoldIfSmall(graph_, node) && rewrites_left_ > 0 && TryRules(node, repeated_)) {
        --rewrites_left_;
      }
    }
  }

 private:
  bool TryRules(Node& node, const Rules& rules) {
    if (node.parent == nullptr || node.outputs.size() != 1 || !node.regions.empty()) return false;
    if (!node.output()->type.is_static()) sizes_.Of(node.output());
    return std::any_of(rules.begin(), rules.end(), [&](const Rule& rule) { return TryRule(node, rule); });
  }

  bool TryRule(Node& node, const Rule& rule) {
    const Node* last_before = node.previous;
    Rewriter b(graph_, node, sizes_);
    Value* replacement = rule(b, node);
    std::vector<Node*> built;  // In reverse order.
    for (Node* added = node.previous; added != last_before; added = added->previous) built.push_back(added);

    const bool accepted =
        replacement != nullptr && b.ok() &&
        CanReplace(*node.output(), *replacement, std::count(built.begin(), built.end(), replacement->producer) > 0);
    if (!accepted) {
      for (Node* added : built) Graph::Erase(*added);
      return false;
    }
    Graph::Replace(*node.output(), *replacement);
    Graph::EraseIfUnused(node);
    for (Node* added : built) Graph::EraseIfUnused(*added);
    pending_.insert(pending_.end(), built.begin(), built.end());
    return true;
  }

  Graph& graph_;
  const Rules& repeated_;
  SizeFacts sizes_;
  std::vector<Node*> pending_;
  int64_t rewrites_left_ = kSpareRewrites;
};

}  // namespace

Error ApplyRules(Graph& graph, Method& method, const Rules& repeated, const Rules& once) {
  Driver driver(graph, repeated);
  for (Node* node : Prefetched(Walk(*method.body))) driver.Visit(*node, once);
  return {};
}

}  // namespace preheat
