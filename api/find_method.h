#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace preheat {

// A null name means "forward", or the only one of the `count` methods.
template <typename NameOf>
Expected<size_t> FindMethodByName(size_t count, const char* name, const NameOf& name_of) {
  if (name == nullptr && count == 1) return size_t{0};
  const std::string_view wanted = name != nullptr ? name : "forward";
  for (size_t i = 0; i < count; ++i) {
    if (name_of(i) == wanted) return i;
  }
  std::string names;
  for (size_t i = 0; i < count; ++i) names += (i > 0 ? ", " : "") + Quote(name_of(i));
  return BadArgument("there is no method {}; the model has {}", Quote(wanted), names.empty() ? "none" : names);
}

}  // namespace preheat
