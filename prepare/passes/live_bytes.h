#pragma once

#include <vector>

#include "prepare/graph/graph.h"

namespace preheat {

// An estimate of the memory that a node runs in. It ignores scratch, and results that overwrite an operand.
struct LiveBytes {
  double before;  // The bytes of earlier values that this node or a later one reads.
  double during;  // The same, and the node's results.
};

// Returns the live bytes at each node of a region, if the nodes run in this order. Of the region's parameters, only
// `inputs` take memory.
std::vector<LiveBytes> LiveBytesAt(const std::vector<Node*>& order, Span<Value* const> inputs = {});

}  // namespace preheat
