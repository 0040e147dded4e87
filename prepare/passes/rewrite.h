// Most passes are lists of rules. A rule looks at one node, and builds a value that can replace its result.
#pragma once

#include <functional>
#include <vector>

#include "prepare/graph/builder.h"
#include "prepare/passes/sizes.h"

namespace preheat {

// A Builder that adds nodes just before the node that is being rewritten.
class Rewriter : public Builder {
 public:
  Rewriter(Graph& graph, Node& node, SizeFacts& facts) : Builder(graph, node), sizes(facts) {}

  SizeFacts& sizes;
};

// Gives a value that equals the result of `node`, or null. A rule edits nothing, and may give up at any point: what it
// has built is erased if it gives null, if a shape rule refuses, or if the value's type or bounds differ.
using Rule = std::function<Value*(Rewriter& b, Node& node)>;
using Rules = std::vector<Rule>;

// Visits each node that has one result, in order and in all regions, and applies the first rule that returns a value.
// The `repeated` rules also visit the nodes that rules have built, and so must reach a fixed point. The `once` rules
// are tried first, and only on the original nodes. New nodes of constants are folded, and unused nodes are erased.
Error ApplyRules(Graph& graph, Method& method, const Rules& repeated, const Rules& once = {});

}  // namespace preheat
