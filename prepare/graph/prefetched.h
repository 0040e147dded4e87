#pragma once

#include <utility>
#include <vector>

#include "prepare/graph/graph.h"

namespace preheat {

// A list of nodes for a range-based for loop, which prefetches the nodes that come next, with their operands and
// results. Otherwise a pass over a graph that is larger than the caches mostly waits for memory.
class Prefetched {
 public:
  class Iterator {
   public:
    Iterator(Node* const* at, Node* const* end) : at_(at), end_(end) {}

    Node* operator*() const { return *at_; }
    bool operator!=(const Iterator& other) const { return at_ != other.at_; }
    Iterator& operator++();

   private:
    Node* const* at_;
    Node* const* end_;
  };

  explicit Prefetched(std::vector<Node*> nodes) : nodes_(std::move(nodes)) {}

  Iterator begin() const { return {nodes_.data(), nodes_.data() + nodes_.size()}; }
  Iterator end() const { return {nodes_.data() + nodes_.size(), nullptr}; }

 private:
  std::vector<Node*> nodes_;
};

}  // namespace preheat
