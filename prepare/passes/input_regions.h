// Which part of each operand a tile of a node's result needs. A tile is a range of positions along one axis, and those
// positions are called rows whichever the axis is.
#pragma once

#include <optional>
#include <vector>

#include "prepare/graph/builder.h"

namespace preheat {

struct Rows {
  int64_t count() const { return end - first; }

  int64_t first;
  int64_t end;
};

// Result row i needs the operand's rows from (i * stride - before) / scale to (i * stride + after) / scale, both
// rounded down, as far as they exist.
struct InputRegion {
  Rows Of(Rows result) const;
  // Returns how many of the result's first rows need only the operand's first `available` rows. It may exceed their
  // number.
  int64_t ResultRowsWithin(int64_t available) const;

  int axis;      // The operand's axis.
  int64_t size;  // The operand's size along it.
  int64_t stride = 1;
  int64_t scale = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t min_rows = 1;  // A region at an edge is widened to this many rows.
};

// One entry for each operand. An operand without a region is needed whole.
using InputRegions = std::vector<std::optional<InputRegion>>;

// Returns nothing if the node cannot be computed by tiles along this axis of its result. That takes static shapes, and
// an axis other than the last.
std::optional<InputRegions> InputRegionsOf(const Node& node, int axis);

// Adds the nodes that compute some rows of `node`'s result, from operands that have been cut to their regions.
Value* AddTile(Builder& b, const Node& node, int axis, Rows rows, const Values& operands);

}  // namespace preheat
