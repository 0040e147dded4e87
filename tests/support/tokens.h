#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace preheat {

// Reads a graph's text as words, quoted strings and single marks. The first error sticks, and ends the text.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { Take(); }

  const Error& error() const { return error_; }
  void Fail(const Error& error);

  // Empty at the end.
  std::string_view Peek() const { return token_; }
  bool NextStartsWith(char first) const { return !token_.empty() && token_[0] == first; }
  bool NextStartsLine() const { return token_.empty() || token_line_ != line_; }
  std::string_view Take();
  bool TakeIf(std::string_view token);
  void Expect(std::string_view token);

  int64_t TakeInteger();
  double TakeReal();
  // Empty if no quoted string comes next.
  std::string TakeString();

  // Calls read() for each item of a list with commas between its items.
  template <typename Read>
  void TakeList(std::string_view open, std::string_view close, const Read& read) {
    Expect(open);
    if (TakeIf(close)) return;
    read();
    while (TakeIf(",")) read();
    Expect(close);
  }

 private:
  void SkipBlanks();

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;  // Of the token that was taken last.
  int token_line_ = 1;
  Error error_;
};

}  // namespace preheat
