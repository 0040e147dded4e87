#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/common/value.h"
#include "tasks/tokenizer/pattern.h"

namespace preheat::tasks {

// The pieces of a text that the vocabulary's model then encodes one by one. None is empty.
struct Words {
  std::string text;
  std::vector<Range> ranges;
  bool is_first = false;  // `text` is the start of what is being encoded.
};

// Splits a normalized text into words, as the field "pre_tokenizer" of tokenizer.json says.
class PreTokenizer {
 public:
  using Step = std::function<void(Words&)>;

  explicit PreTokenizer(const Value& description);

  Words Apply(std::string_view text, bool is_first) const;

 private:
  void Add(const std::string& type, const Value& component);

  std::vector<Step> steps_;
};

}  // namespace preheat::tasks
