#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/common/value.h"

namespace preheat::tasks {

// Cleans a text before it is split, as the field "normalizer" of tokenizer.json says.
class Normalizer {
 public:
  // `character_map` is kept, and is that of any step of the type Precompiled.
  Normalizer(const Value& description, std::string_view character_map);

  bool empty() const { return steps_.empty(); }
  std::string Apply(std::string_view text) const;

 private:
  void Add(const std::string& type, const Value& component, std::string_view character_map);

  std::vector<std::function<std::string(std::string_view)>> steps_;
};

}  // namespace preheat::tasks
