#include "prepare/import/eager/operators/decomposition.h"

#include <algorithm>
#include <cctype>

namespace preheat::eager {
namespace {

using Kind = Decomposition::Kind;

// Infix operators are listed from the lowest precedence to the highest, and each symbol comes before any symbol that is
// a prefix of it.
constexpr int kLevels = 5;
constexpr std::pair<std::string_view, int> kSymbols[] = {{"|", 0},  {"&", 1},  {"==", 2}, {"!=", 2}, {"<=", 2},
                                                         {">=", 2}, {"<", 2},  {">", 2},  {"+", 3},  {"-", 3},
                                                         {"*", 4},  {"//", 4}, {"/", 4},  {"%", 4}};

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// NOLINTBEGIN(misc-no-recursion): the depth is that of our own decompositions.
class DecompositionParser {
 public:
  explicit DecompositionParser(std::string_view text) : rest_(text) {}

  bool finished() const { return !failed_ && rest_.empty(); }
  std::string_view rest() const { return rest_; }

  Decomposition Block() {
    Decomposition first = Choice();
    if (first.kind != Kind::kName || !Take("=")) return first;
    Decomposition value = Choice();
    Expect(";");
    return {Kind::kLet, first.text, {std::move(value), Block()}};
  }

 private:
  bool Take(std::string_view token) {
    while (!rest_.empty() && rest_[0] == ' ') rest_.remove_prefix(1);
    if (failed_ || rest_.substr(0, token.size()) != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) { failed_ = !Take(token); }

  std::string_view Cut(size_t length) {
    const std::string_view head = rest_.substr(0, length);
    rest_.remove_prefix(head.size());
    return head;
  }

  Decomposition Choice() {
    Decomposition condition = Infix(0);
    if (!Take("?")) return condition;
    Decomposition chosen = Choice();
    Expect(":");
    return {Kind::kChoice, {}, {std::move(condition), std::move(chosen), Choice()}};
  }

  Decomposition Infix(int level) {
    if (level == kLevels) return Indexed();
    Decomposition left = Infix(level + 1);
    while (true) {
      const auto* symbol = std::find_if(std::begin(kSymbols), std::end(kSymbols),
                                        [&](const auto& s) { return s.second == level && Take(s.first); });
      if (symbol == std::end(kSymbols)) return left;
      left = {Kind::kInfix, symbol->first, {std::move(left), Infix(level + 1)}};
    }
  }

  Decomposition Indexed() {
    Decomposition value = Primary();
    while (Take("[")) {
      value = {Kind::kIndex, {}, {std::move(value), Choice()}};
      Expect("]");
    }
    return value;
  }

  std::vector<Decomposition> Items(std::string_view end) {
    std::vector<Decomposition> items;
    if (Take(end)) return items;
    do {
      items.push_back(Choice());
    } while (Take(","));
    Expect(end);
    return items;
  }

  Decomposition Number() {
    size_t length = 1;
    while (length < rest_.size() && (IsDigit(rest_[length]) || rest_[length] == '.' || rest_[length] == 'e' ||
                                     (rest_[length] == '-' && rest_[length - 1] == 'e'))) {
      ++length;
    }
    const std::string_view text = Cut(length);
    return {text.find_first_of(".e") == std::string_view::npos ? Kind::kInteger : Kind::kReal, text, {}};
  }

  std::string_view Name() {
    size_t length = 0;
    while (length < rest_.size()) {
      const char c = rest_[length];
      const bool is_scope = rest_.substr(length, 2) == "::";
      if (!is_scope && std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '_' && c != '.') break;
      length += is_scope ? 2 : 1;
    }
    failed_ = failed_ || length == 0;
    return Cut(length);
  }

  Decomposition Loop() {
    Expect("(");
    Decomposition loop{Kind::kLoop, Name(), {}};
    Expect(",");
    loop.operands = Items(")");
    failed_ = failed_ || loop.operands.size() != 3;
    return loop;
  }

  Decomposition Primary() {
    if (Take("[")) return {Kind::kList, {}, Items("]")};
    if (Take("(")) {
      Decomposition inner = Block();
      Expect(")");
      return inner;
    }
    if (Take("'")) {
      const std::string_view text = Cut(rest_.find('\''));
      Expect("'");
      return {Kind::kString, text, {}};
    }
    if (!rest_.empty() && (IsDigit(rest_[0]) || rest_[0] == '-')) return Number();
    const std::string_view name = Name();
    if (name == "loop") return Loop();
    return Take("(") ? Decomposition{Kind::kCall, name, Items(")")} : Decomposition{Kind::kName, name, {}};
  }

  std::string_view rest_;
  bool failed_ = false;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Expected<Decomposition> ParseDecomposition(std::string_view text) {
  DecompositionParser parser(text);
  Decomposition decomposition = parser.Block();
  if (!parser.finished()) return Unsupported("a decomposition is malformed before {}", Quote(parser.rest()));
  return decomposition;
}

}  // namespace preheat::eager
