#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace preheat {

// The largest size that one axis of a dynamic input may have.
struct AxisBound {
  size_t input;
  int64_t axis;  // May be negative.
  int64_t size;
};

// A bound for an input of one of a model's methods.
struct MethodBound {
  std::optional<std::string> method;  // Absent for "forward", or the only method.
  AxisBound bound;
};

// The values that the symbols of methods are to be planned for at least, by the method's name and the symbol's index.
using SymbolBounds = std::map<std::string, std::vector<int64_t>, std::less<>>;

}  // namespace preheat
