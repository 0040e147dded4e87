#include "tests/support/tokens.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace preheat {
namespace {

size_t TokenLength(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == '\'') return std::min(text.find('\'', 1), text.size() - 1) + 1;
  if (text.substr(0, 2) == "<=") return 2;
  return std::clamp<size_t>(text.find_first_of(" \n()[]{},=~':"), 1, text.size());
}

}  // namespace

void Tokens::Fail(const Error& error) {
  if (error_.ok()) error_ = error.In(Format("line {}", line_));
  rest_ = token_ = {};
}

void Tokens::SkipBlanks() {
  while (!rest_.empty()) {
    if (rest_.substr(0, 2) == "//") {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else if (rest_[0] == ' ' || rest_[0] == '\n') {
      token_line_ += rest_[0] == '\n' ? 1 : 0;
      rest_.remove_prefix(1);
    } else {
      break;
    }
  }
}

std::string_view Tokens::Take() {
  line_ = token_line_;
  SkipBlanks();
  const std::string_view taken = std::exchange(token_, rest_.substr(0, TokenLength(rest_)));
  rest_.remove_prefix(token_.size());
  return taken;
}

bool Tokens::TakeIf(std::string_view token) {
  if (token_ != token) return false;
  Take();
  return true;
}

void Tokens::Expect(std::string_view token) {
  if (const std::string_view found = Take(); found != token) {
    Fail(BadModel("expected {}, not {}", Quote(token), Quote(found)));
  }
}

int64_t Tokens::TakeInteger() {
  const std::string_view word = Take();
  int64_t number = 0;
  const auto [end, problem] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (problem != std::errc() || end != word.data() + word.size()) Fail(BadModel("{} is no integer", Quote(word)));
  return number;
}

double Tokens::TakeReal() {
  const std::string word(Take());
  char* end = nullptr;
  const double number = std::strtod(word.c_str(), &end);
  if (word.empty() || *end != '\0') Fail(BadModel("{} is no number", Quote(word)));
  return number;
}

std::string Tokens::TakeString() {
  if (!NextStartsWith('\'')) return {};
  const std::string_view quoted = Take();
  return std::string(quoted.substr(1, quoted.size() - 2));
}

}  // namespace preheat
