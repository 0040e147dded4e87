#include "prepare/import/pt2/expression.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <locale>
#include <sstream>
#include <utility>

namespace preheat::pt2 {
namespace {

// This bounds the depth of an expression too.
constexpr int kMaxTokens = 1024;

struct Infix {
  std::string_view symbol;
  std::string_view function;
  int level;  // A higher level binds more tightly.
};

constexpr int kNotLevel = 2;
constexpr int kComparisonLevel = 3;
constexpr int kNegationLevel = 6;
constexpr int kPowerLevel = 7;
// Each symbol comes before those that are a prefix of it.
constexpr Infix kInfixes[] = {
    {"or", "or_", 0}, {"and", "and_", 1}, {"==", "eq", 3},       {"!=", "ne", 3},     {"<=", "le", 3},
    {">=", "ge", 3},  {"<", "lt", 3},     {">", "gt", 3},        {"+", "add", 4},     {"-", "sub", 4},
    {"**", "pow", 7}, {"*", "mul", 5},    {"//", "floordiv", 5}, {"/", "truediv", 5}, {"%", "mod", 5},
};

bool IsWordPart(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// NOLINTBEGIN(misc-no-recursion): kMaxTokens bounds the depth.
class ExpressionParser {
 public:
  using Kind = Expression::Kind;

  explicit ExpressionParser(std::string_view text) : rest_(text) {}

  std::optional<Expression> Run() {
    Expression whole = From(0);
    return !failed_ && rest_.empty() ? std::optional(std::move(whole)) : std::nullopt;
  }

 private:
  static Expression Combined(Kind kind, std::string_view text, Expression first) {
    Expression combined{kind, text};
    combined.operands.push_back(std::move(first));
    return combined;
  }

  std::string_view Cut(size_t length) {
    const std::string_view head = rest_.substr(0, length);
    rest_.remove_prefix(head.size());
    failed_ = failed_ || ++tokens_ > kMaxTokens;
    return head;
  }

  bool IsNext(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (failed_ || rest_.substr(0, token.size()) != token) return false;
    return !IsWordPart(token[0]) || rest_.size() == token.size() || !IsWordPart(rest_[token.size()]);
  }

  bool Take(std::string_view token) { return IsNext(token) && !Cut(token.size()).empty(); }
  void Expect(std::string_view token) { failed_ = !Take(token) || failed_; }

  std::string_view Word() {
    const std::string_view word = Cut(std::find_if_not(rest_.begin(), rest_.end(), IsWordPart) - rest_.begin());
    failed_ = failed_ || word.empty();
    return word;
  }

  // Parses an expression whose operators have at least this level.
  Expression From(int level) {
    Expression left = Take("not") ? Combined(Kind::kOperator, "sym_not", From(kNotLevel))
                      : Take("-") ? Combined(Kind::kOperator, "neg", From(kNegationLevel))
                                  : Postfixed();
    for (bool has_compared = false;;) {
      const auto is_next = [&](const Infix& infix) { return IsNext(infix.symbol); };
      const Infix* infix = std::find_if(std::begin(kInfixes), std::end(kInfixes), is_next);
      if (infix == std::end(kInfixes) || infix->level < level) return left;
      // Python would chain two comparisons.
      failed_ = infix->level == kComparisonLevel && std::exchange(has_compared, true);
      Cut(infix->symbol.size());
      left = Combined(Kind::kOperator, infix->function, std::move(left));
      left.operands.push_back(From(infix->level == kPowerLevel ? kNegationLevel : infix->level + 1));
    }
  }

  Expression Postfixed() {
    for (Expression value = Primary();;) {
      if (Take(".")) {
        value = Combined(Kind::kMember, Word(), std::move(value));
      } else if (Take("[")) {
        value = Combined(Kind::kIndex, {}, std::move(value));
        value.operands.push_back(From(0));
        Expect("]");
      } else if (Take("(")) {
        value = Combined(Kind::kCall, {}, std::move(value));
        if (!Take(")")) Arguments(value.operands);
      } else {
        return value;
      }
    }
  }

  void Arguments(std::vector<Expression>& operands) {
    do {
      Expression argument = From(0);
      if (Take("=")) {
        From(0);
      } else {
        operands.push_back(std::move(argument));
      }
    } while (Take(","));
    Expect(")");
  }

  Expression Number() {
    Expression number{Kind::kInteger, {}};
    const char* end = rest_.data() + rest_.size();
    const auto [next, error] = std::from_chars(rest_.data(), end, number.integer);
    number.real = static_cast<double>(number.integer);
    size_t length = next - rest_.data();
    if (error != std::errc() || (next != end && (*next == '.' || *next == 'e'))) {
      constexpr size_t kMaxDigits = 64;
      std::istringstream stream(std::string(rest_.substr(0, kMaxDigits)) + " ");
      stream.imbue(std::locale::classic());
      number.kind = Kind::kReal;
      failed_ = !(stream >> number.real);
      length = failed_ ? 0 : static_cast<size_t>(stream.tellg());
    }
    Cut(length);
    return number;
  }

  Expression Primary() {
    if (Take("(")) {
      Expression inner = From(0);
      Expect(")");
      return inner;
    }
    if (Take("'")) {
      Expression string{Kind::kString, Cut(rest_.find('\''))};
      Expect("'");
      return string;
    }
    const bool is_number = !failed_ && !rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0;
    return is_number ? Number() : Expression{Kind::kName, Word()};
  }

  std::string_view rest_;
  int tokens_ = 0;
  bool failed_ = false;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<Expression> ParseExpression(std::string_view text) { return ExpressionParser(text).Run(); }

}  // namespace preheat::pt2
