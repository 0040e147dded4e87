#include "prepare/import/pt2/symbols.h"

#include <gtest/gtest.h>

#include <deque>

#include "prepare/import/pt2/expression.h"

namespace preheat::pt2 {
namespace {

// Spells an expression with its operators as calls.
std::string Spelled(const Expression& expression) {  // NOLINT(misc-no-recursion)
  std::string text =
      expression.kind == Expression::Kind::kInteger ? ToString(expression.integer) : std::string(expression.text);
  for (const Expression& operand : expression.operands)
    text += (&operand == expression.operands.data() ? "(" : ",") + Spelled(operand);
  return expression.operands.empty() ? text : text + ")";
}

TEST(PythonExpression, BindsAsInPython) {
  const std::pair<const char*, const char*> cases[] = {
      {"a - b - 2 * c // 3", "sub(sub(a,b),floordiv(mul(2,c),3))"},
      {"-a ** b ** c", "neg(pow(a,pow(b,c)))"},
      {"not a <= 1 and order or b", "or_(and_(sym_not(le(a,1)),order),b)"},
      {"Symbol('s7', integer=True)", "(Symbol,s7)"},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(Spelled(ParseExpression(text).value_or(Expression())), expected);
}

TEST(PythonExpression, DeclinesWhatItCannotRead) {
  for (const std::string& text :
       std::vector<std::string>{"", "a <", "a < b < c", "f(a", "lambda: 0", std::string(5000, '(')}) {
    EXPECT_FALSE(ParseExpression(text)) << text;
  }
}

class SymbolicSize : public ::testing::Test {
 protected:
  const Json& Parsed(const std::string& text) {
    EXPECT_TRUE(documents_.emplace_back().Parse(text).ok());
    return documents_.back().root();
  }
  // In the expression, N stands for a symbol from 3 to 20, and U for one without an upper bound.
  const Json& SymInt(const std::string& expression) {
    std::string text;
    for (const char c : expression) text += c == 'N' ? "Symbol('n')" : c == 'U' ? "Symbol('u')" : std::string(1, c);
    return Parsed(R"({"as_expr": {"expr_str": ")" + text + R"("}})");
  }

  std::deque<JsonDocument> documents_;
  Method method_;
  Symbols symbols_{Parsed(R"({"n": {"min_val": 3, "max_val": 20}, "u": {"min_val": 0, "max_val": null}})"), method_};
};

TEST_F(SymbolicSize, GetsARuleIfItIsLinear) {
  const AxisRule rule = symbols_.InputRule(SymInt("Add(Mul(Integer(2), N), Integer(-1))"), true);
  EXPECT_EQ(std::tuple(rule.symbol, rule.factor, rule.offset), std::tuple(0, 2, -1));
  ASSERT_EQ(method_.symbols.size(), 1U);
  EXPECT_EQ(std::pair(method_.symbols[0].min, method_.symbols[0].max), std::pair(int64_t{3}, int64_t{20}));
  EXPECT_EQ(symbols_.Rule(SymInt("Mul(Integer(5), N)")).factor, 5);
  EXPECT_EQ(symbols_.Rule(SymInt("Mul(N, N)")).symbol, AxisRule::kUnknown);
}

TEST_F(SymbolicSize, IsBoundedByTheRangesOfItsSymbols) {
  EXPECT_EQ(symbols_.UpperBound(SymInt("Add(FloorDiv(N, Integer(3)), Integer(1))")), 7);
  EXPECT_EQ(symbols_.UpperBound(SymInt("Add(Integer(30), Mul(Integer(-1), N))")), 27);
  EXPECT_EQ(symbols_.UpperBound(SymInt("Min(Integer(300), U)")), 300);
  EXPECT_EQ(symbols_.UpperBound(SymInt("PythonMod(U, N)")), 19);
  EXPECT_EQ(symbols_.UpperBound(SymInt("Add(U, N)")), std::nullopt);
  EXPECT_EQ(symbols_.UpperBound(SymInt("Mystery(N, N)")), std::nullopt);
}

}  // namespace
}  // namespace preheat::pt2
