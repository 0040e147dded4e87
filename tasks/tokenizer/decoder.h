#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tasks/common/value.h"

namespace preheat::tasks {

// Turns tokens back into text, as the field "decoder" of tokenizer.json says.
class Decoder {
 public:
  using Tokens = std::vector<std::string>;

  explicit Decoder(const Value& description);

  std::string Apply(Tokens tokens) const;

 private:
  void Add(const std::string& type, const Value& component);

  std::vector<std::function<void(Tokens&)>> steps_;
  const char* separator_;
};

}  // namespace preheat::tasks
