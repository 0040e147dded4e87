#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/common/value.h"

namespace preheat::tasks {

// The bytes from `start` up to `end`.
struct Range {
  size_t start;
  size_t end;

  std::string_view In(std::string_view text) const { return text.substr(start, end - start); }
};

// A string or a regular expression to search valid UTF-8 for. Threads may share it.
class Pattern {
 public:
  static Pattern Literal(std::string text);
  // Takes the syntax of Oniguruma, which `tokenizers` uses.
  static Pattern Expression(std::string_view expression);
  // Reads {"String": ...} or {"Regex": ...}.
  static Pattern Read(const Value& description);

  // Sets `matches` to those that do not overlap, from left to right. It fails if the search takes too many steps for
  // the text's length.
  void FindAll(std::string_view text, std::vector<Range>& matches) const;
  std::string ReplaceAll(std::string_view text, std::string_view replacement) const;

 private:
  std::string source_;
  std::shared_ptr<const void> compiled_;  // Null for a literal.
};

// Refuses a result that a tokenizer's steps have made absurdly long.
void CheckGrowth(size_t result_bytes, size_t input_bytes);

}  // namespace preheat::tasks
