// Symbolic shape analysis, which proves dynamic sizes equal. Types cannot, since equal bounds do not imply equal sizes.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "prepare/graph/graph.h"
#include "prepare/graph/value_map.h"

namespace preheat {

// A symbol for a number that is known only at run time: the size of an axis of a value, or else an i64 scalar.
struct Unknown {
  static constexpr int kScalar = -1;

  bool operator==(const Unknown& other) const { return value == other.value && axis == other.axis; }
  bool operator<(const Unknown& other) const {
    return value != other.value ? value->id < other.value->id : axis < other.axis;
  }

  Value* value;
  int axis;
};

// A constant times a product of unknowns. Two sizes that compare equal are equal in every call.
struct Size {
  bool operator==(const Size& other) const { return factor == other.factor && unknowns == other.unknowns; }
  bool operator!=(const Size& other) const { return !(*this == other); }
  bool operator<(const Size& other) const {
    return factor != other.factor ? factor < other.factor : unknowns < other.unknowns;
  }
  bool known() const { return unknowns.empty(); }
  bool Is(int64_t number) const { return known() && factor == number; }

  int64_t factor = 1;
  std::vector<Unknown> unknowns = {};  // Sorted.
};

using Sizes = std::vector<Size>;

Size operator*(const Size& a, const Size& b);
Size Product(Span<const Size> sizes);
// Returns the quotient if the division is sure to leave no remainder.
std::optional<Size> Quotient(const Size& dividend, const Size& divisor);

// Returns the sizes that operands of these sizes broadcast to, if that is certain.
std::optional<Sizes> BroadcastSizes(const std::vector<Sizes>& operands);

// Derives each value's sizes from those of the values before it, so an unknown is always defined before the values
// whose sizes name it. Query values in graph order, which keeps the recursion shallow.
class SizeFacts {
 public:
  const Sizes& Of(Value* value);
  Size Of(Value* value, int64_t axis) { return Of(value)[axis < 0 ? axis + value->type.rank : axis]; }

 private:
  using Known = std::vector<std::optional<Size>>;

  std::optional<Size> OfScalar(Value* scalar, int depth);
  Known OfParameter(Value* parameter);
  Known OfAttribute(const Node& node);
  Known OfView(const Node& node);
  Known OfReshape(const Node& node);
  Known OfBroadcast(const Node& node);
  Known OfOperands(const Values& operands, int rank, int skipped_axes);
  Known Derive(const Node& node);

  ValueMap<const Sizes*> sizes_;
  std::set<Sizes> distinct_sizes_;  // Few values differ in their sizes, so equal lists are stored once.
  std::map<std::array<int64_t, 3>, Size> sizes_by_rule_;  // Keyed by symbol, factor and offset.
};

}  // namespace preheat
