#include "tasks/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "tasks/common/failure.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks::jinja {
namespace {

constexpr std::string_view kBlanks = " \t\n\v\f";
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

// Jinja reads every kind of line end as \n, and drops the last one.
std::string WithPlainLineEnds(std::string_view source) {
  std::string plain;
  for (size_t i = 0; i < source.size(); ++i) {
    if (source.substr(i, 2) != "\r\n") plain += source[i] == '\r' ? '\n' : source[i];
  }
  if (EndsWith(plain, "\n")) plain.pop_back();
  return plain;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(WithPlainLineEnds(source)), rest_(source_) {}

  std::vector<Token> Run() {
    while (!rest_.empty()) {
      size_t start = rest_.find('{');
      while (start != std::string_view::npos && rest_.substr(start + 1, 1).find_first_of("{%#") != 0)
        start = rest_.find('{', start + 1);
      TakeText(start);
      if (rest_.empty()) break;
      const char kind = Take(2)[1];
      static_cast<void>(Accept("-") || Accept("+"));
      kind == '#' ? SkipComment() : TakeTag(kind == '%');
    }
    Add(Token::Kind::kEnd, "the end");
    return std::move(tokens_);
  }

 private:
  [[noreturn]] void Fail(std::string_view problem) const { RefuseFile("line ", line_, ": ", problem); }
  void Add(Token::Kind kind, std::string_view text) { tokens_.push_back({kind, std::string(text), line_}); }

  std::string_view Take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    line_ += static_cast<int>(std::count(taken.begin(), taken.end(), '\n'));
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view TakeAll(std::string_view characters) { return Take(rest_.find_first_not_of(characters)); }
  bool Accept(std::string_view text) { return StartsWith(rest_, text) && !Take(text.size()).empty(); }

  // Takes the text before a tag. A minus in the tag strips its end, and a block or a comment strips its own indent.
  void TakeText(size_t length) {
    const bool starts_line = rest_.data() == source_.data() || rest_.data()[-1] == '\n';
    std::string_view text = Take(length);
    const size_t blank = text.find_last_not_of(kBlanks) + 1;
    const size_t line_start = text.rfind('\n') + 1;
    const std::string_view sign = rest_.substr(std::min<size_t>(2, rest_.size()), 1);
    if (sign == "-") {
      text = text.substr(0, blank);
    } else if (!rest_.empty() && rest_[1] != '{' && sign != "+" && blank <= line_start &&
               (line_start > 0 || starts_line)) {
      text = text.substr(0, line_start);
    }
    if (!text.empty()) Add(Token::Kind::kText, text);
  }

  // Takes the end of a tag if it is next. A minus strips what follows, and a block or a comment strips one line end.
  bool AcceptEnd(std::string_view end) {
    const std::string_view sign = rest_.substr(0, rest_.substr(0, 1).find_first_of("-+") == 0 ? 1 : 0);
    if (!StartsWith(rest_.substr(sign.size()), end)) return false;
    Take(sign.size() + end.size());
    if (sign == "-") TakeAll(kBlanks);
    if (sign.empty() && end != "}}") Accept("\n");
    return true;
  }

  void SkipComment() {
    const size_t end = rest_.find("#}");
    if (end == std::string_view::npos) Fail("a comment has no end");
    Take(end > 0 && (rest_[end - 1] == '-' || rest_[end - 1] == '+') ? end - 1 : end);
    AcceptEnd("#}");
  }

  void TakeTag(bool is_block) {
    Add(is_block ? Token::Kind::kTagStart : Token::Kind::kOutputStart, is_block ? "{%" : "{{");
    for (int braces = 0;;) {
      TakeAll(kBlanks);
      if (rest_.empty()) Fail("a tag has no end");
      if (braces <= 0 && AcceptEnd(is_block ? "%}" : "}}")) break;
      braces += rest_[0] == '{' ? 1 : rest_[0] == '}' ? -1 : 0;
      TakeToken();
    }
    Add(Token::Kind::kTagEnd, is_block ? "%}" : "}}");
  }

  void TakeToken() {
    if (rest_[0] == '"' || rest_[0] == '\'') return TakeString();
    if (kDigits.find(rest_[0]) != std::string_view::npos) return TakeNumber();
    if (const std::string_view name = TakeAll(kNameCharacters); !name.empty()) return Add(Token::Kind::kName, name);
    for (const std::string_view pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (Accept(pair)) return Add(Token::Kind::kSymbol, pair);
    }
    if (rest_.substr(0, 1).find_first_of("+-*/%~[](){}<>=.:|,") != 0)
      Fail("unexpected " + Excerpt(rest_.substr(0, 12)));
    Add(Token::Kind::kSymbol, Take(1));
  }

  void TakeNumber() {
    const bool is_index = tokens_.back().kind == Token::Kind::kSymbol && tokens_.back().text == ".";  // As in a.0.b
    std::string number(TakeAll("0123456789_"));
    for (const std::string_view part : {".", "e", "e-", "e+"}) {
      if (!is_index && StartsWith(rest_, part) && rest_.substr(part.size(), 1).find_first_of(kDigits) == 0) {
        number += Take(part.size());
        number += TakeAll(kDigits);
      }
    }
    number.erase(std::remove(number.begin(), number.end(), '_'), number.end());
    Add(Token::Kind::kNumber, number);
  }

  void TakeString() {
    const std::string_view quote = Take(1);
    std::string text;
    while (!Accept(quote)) {
      if (rest_.empty()) Fail("a string has no end");
      Accept("\\") ? TakeEscape(text) : text.push_back(Take(1)[0]);
    }
    Add(Token::Kind::kString, text);
  }

  // Reads Python's escapes. An unknown one keeps its backslash.
  void TakeEscape(std::string& text) {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    if (rest_.empty() || Accept("\n")) return;
    if (const size_t named = kLetters.find(rest_[0]); named != std::string_view::npos) {
      Take(1);
      return text.push_back(kMeanings[named]);
    }
    const size_t hex_digits = Accept("x") ? 2 : Accept("u") ? 4 : Accept("U") ? 8 : 0;
    const std::string_view digits =
        Take(hex_digits > 0 ? hex_digits : std::min<size_t>(3, rest_.find_first_not_of("01234567")));
    if (digits.empty()) return text.push_back('\\');
    uint32_t character = 0;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, character, hex_digits > 0 ? 16 : 8).ptr != end || character > 0x10FFFF ||
        (character >= 0xD800 && character < 0xE000)) {
      Fail("a string has an escape that is no character");
    }
    AppendCharacter(text, character);
  }

  const std::string source_;
  std::string_view rest_;
  int line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> Lex(std::string_view source) { return Lexer(source).Run(); }

}  // namespace preheat::tasks::jinja
