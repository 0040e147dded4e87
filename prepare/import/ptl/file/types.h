// TorchScript's types, which the file spells as text.
#pragma once

#include <string>
#include <vector>

namespace preheat::ptl {

// A parsed type. "Dict[str, Tensor]" has the name Dict and two parts. "Pair[NamedTuple, [[a, int], [b, int]]]" has the
// name Tuple, two parts and two fields.
struct Type {
  std::string name;
  std::vector<Type> parts;
  std::vector<std::string> fields;
  std::string class_name;  // Only a named tuple has a class name.
};

// Parses a type. Invalid text gives a type with an empty name.
Type ParseType(std::string_view text);

}  // namespace preheat::ptl
