#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace preheat {

// Splits a graph's text into words, quoted strings and punctuation. After the first error, it acts as if at the end.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { Take(); }

  const Error& error() const { return error_; }
  void Fail(const Error& error);

  // Returns the next token without taking it, or an empty one at the end.
  std::string_view Peek() const { return token_; }
  bool NextStartsWith(char first) const { return !token_.empty() && token_[0] == first; }
  bool NextStartsLine() const { return token_.empty() || token_line_ != line_; }
  std::string_view Take();
  bool TakeIf(std::string_view token);
  void Expect(std::string_view token);

  int64_t TakeInteger();
  double TakeReal();
  // Takes a quoted string, or returns an empty one if none comes next.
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
  int line_ = 1;  // The line of the token that was taken last.
  int token_line_ = 1;
  Error error_;
};

}  // namespace preheat
