#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace preheat::tasks::jinja {

struct Token {
  enum class Kind : uint8_t { kText, kOutputStart, kTagStart, kTagEnd, kName, kNumber, kString, kSymbol, kEnd };

  Kind kind;
  std::string text;  // A string's is without its quotes and escapes.
  int line;
};

// Splits a template, with the settings of transformers: trim_blocks and lstrip_blocks. The last token is kEnd.
std::vector<Token> Lex(std::string_view source);

}  // namespace preheat::tasks::jinja
