#pragma once

#include <string>
#include <string_view>

#include "runtime/call_rules.h"
#include "support/error.h"

namespace preheat {

// A null name means "forward", or the only one of the `count` methods.
template <typename NameOf>
Expected<size_t> FindMethodByName(size_t count, const char* name, const NameOf& name_of) {
  for (size_t i = 0; i < count; ++i) {
    if (SelectsMethod(name, name_of(i), count)) return i;
  }
  const std::string_view wanted = name != nullptr ? name : "forward";
  std::string names;
  for (size_t i = 0; i < count; ++i) names += (i > 0 ? ", " : "") + Quote(name_of(i));
  return BadArgument("there is no method {}; the model has {}", Quote(wanted), names.empty() ? "none" : names);
}

}  // namespace preheat
