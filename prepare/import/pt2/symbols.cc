// A size is spelled as SymPy's constructor calls: Add(Mul(Integer(2), Symbol('s7', integer=True)), Integer(-1)).
#include "prepare/import/pt2/symbols.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "prepare/import/pt2/schema.h"

namespace preheat::pt2 {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// No factor or offset is beyond this, so that their products cannot overflow.
constexpr int64_t kLargestTerm = INT32_MAX;

std::string_view TextOf(const Json& sym_int) { return sym_int["as_expr"]["expr_str"].text(); }

// Returns the name of the constructor that an expression calls with at least one argument, or else an empty one.
std::string_view HeadOf(const Expression& expression) {
  return expression.kind == Expression::Kind::kCall && expression.operands.size() > 1 ? expression.operands[0].text
                                                                                      : "";
}

// Stands for factor * symbol + offset. The factor is 0 if there is no symbol.
struct Linear {
  std::string_view symbol;
  int64_t factor = 0;
  int64_t offset = 0;
};

std::optional<Linear> AsLinear(const Expression& expression) {  // NOLINT(misc-no-recursion)
  const std::vector<Expression>& operands = expression.operands;
  const std::string_view head = HeadOf(expression);
  if (expression.kind == Expression::Kind::kInteger && expression.integer <= kLargestTerm) {
    return Linear{{}, 0, expression.integer};
  }
  if (head == "Symbol") return Linear{operands[1].text, 1, 0};
  const bool negates = expression.kind == Expression::Kind::kOperator && expression.text == "neg";
  if (!negates && head != "Add" && head != "Mul" && head != "Integer") return std::nullopt;
  Linear total{{}, 0, negates ? -1 : head == "Add" ? 0 : 1};
  for (size_t i = negates ? 0 : 1; i < operands.size(); ++i) {
    const std::optional<Linear> next = AsLinear(operands[i]);
    if (!next || (total.factor != 0 && next->factor != 0)) return std::nullopt;
    const std::string_view symbol = total.factor != 0 ? total.symbol : next->symbol;
    total = head == "Add" ? Linear{symbol, total.factor + next->factor, total.offset + next->offset}
                          : Linear{symbol, total.factor * next->offset + total.offset * next->factor,
                                   total.offset * next->offset};
    if (std::max(std::abs(total.factor), std::abs(total.offset)) > kLargestTerm) return std::nullopt;
  }
  return total;
}

// A size that does not grow linearly with one symbol counts as a symbol of its own.
Linear LinearOf(std::string_view text) {
  const std::optional<Expression> expression = ParseExpression(text);
  const std::optional<Linear> linear = expression ? AsLinear(*expression) : std::nullopt;
  return linear && linear->factor > 0 ? *linear : Linear{text, 1, 0};
}

}  // namespace

Symbols::Symbols(const Json& range_constraints, Method& method) : method_(method) {
  for (const Json& range : range_constraints.items) ranges_[range.key()] = &range;
}

AxisRule Symbols::InputRule(const Json& sym_int, bool may_be_batch) {
  if (const std::optional<int64_t> fixed = sym_int["as_int"].Integer()) return {AxisRule::kFixed, 1, *fixed};
  const Linear linear = LinearOf(TextOf(sym_int));
  const auto [found, is_new] = indices_.try_emplace(linear.symbol, static_cast<int32_t>(method_.symbols.size()));
  if (is_new) {
    Symbol& symbol = method_.symbols.emplace_back();
    const bool is_batch = may_be_batch && linear.factor == 1 && linear.offset == 0 && !std::exchange(has_batch_, true);
    const auto range = ranges_.find(linear.symbol);
    symbol.name = is_batch                 ? "batch"
                  : range != ranges_.end() ? std::string(linear.symbol)
                                           : Format("n{}", found->second);
    if (range != ranges_.end()) {
      // Export assumes that a size is at least 2, but its programs take 0 and 1 too.
      const int64_t min = (*range->second)["min_val"].Integer().value_or(0);
      symbol.min = min > 2 ? min : 0;
      symbol.max = (*range->second)["max_val"].Integer().value_or(Symbol::kNoMax);
    }
    symbol.bound = (std::clamp<int64_t>(HintOf(sym_int).value_or(1), 0, kLargestTerm) - linear.offset) / linear.factor;
  }
  return {found->second, linear.factor, linear.offset};
}

AxisRule Symbols::Rule(const Json& sym_int) const {
  if (const std::optional<int64_t> fixed = sym_int["as_int"].Integer()) return {AxisRule::kFixed, 1, *fixed};
  const Linear linear = LinearOf(TextOf(sym_int));
  const auto found = indices_.find(linear.symbol);
  return found != indices_.end() ? AxisRule{found->second, linear.factor, linear.offset} : AxisRule{AxisRule::kUnknown};
}

Symbols::Interval Symbols::OfSymbol(std::string_view name) const {
  if (const auto input = indices_.find(name); input != indices_.end()) {
    const Symbol& symbol = method_.symbols[input->second];
    return {static_cast<double>(symbol.min), static_cast<double>(symbol.bound)};
  }
  const auto found = ranges_.find(name);
  const auto end = [&](std::string_view field, double otherwise) {
    const std::optional<int64_t> limit = found != ranges_.end() ? (*found->second)[field].Integer() : std::nullopt;
    return limit ? static_cast<double>(*limit) : otherwise;
  };
  return {end("min_val", -kInfinity), end("max_val", kInfinity)};
}

Symbols::Interval Symbols::Evaluate(const Expression& expression) const {  // NOLINT(misc-no-recursion)
  constexpr Interval kAnything = {-kInfinity, kInfinity};
  const std::vector<Expression>& operands = expression.operands;
  if (expression.kind == Expression::Kind::kInteger || expression.kind == Expression::Kind::kReal) {
    return {expression.real, expression.real};
  }
  if (expression.kind == Expression::Kind::kOperator && expression.text == "neg") {
    const Interval x = Evaluate(operands[0]);
    return {-x.high, -x.low};
  }
  const std::string_view head = HeadOf(expression);
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), head) != names.end();
  };
  if (head.empty()) return kAnything;
  if (head == "Symbol") return OfSymbol(operands[1].text);
  if (head == "Float") {
    const std::optional<Expression> digits = ParseExpression(operands[1].text);
    return digits ? Evaluate(*digits) : kAnything;
  }

  Interval x = Evaluate(operands[1]);
  if (is({"Integer", "ToFloat", "Identity"})) return x;
  if (is({"floor", "FloorToInt"})) return {std::floor(x.low), std::floor(x.high)};
  if (is({"TruncToInt", "TruncToFloat"})) return {std::trunc(x.low), std::trunc(x.high)};
  if (is({"ceiling", "CeilToInt", "RoundToInt"})) return {std::floor(x.low), std::ceil(x.high)};
  if (operands.size() < 3) return kAnything;
  for (size_t i = 2; i < operands.size(); ++i) {
    const Interval y = Evaluate(operands[i]);
    // A function that is monotonic in each operand has its extremes at the corners.
    const auto corners = [&](double (*function)(double, double)) {
      Interval hull = {kInfinity, -kInfinity};
      for (const double corner :
           {function(x.low, y.low), function(x.low, y.high), function(x.high, y.low), function(x.high, y.high)}) {
        if (std::isnan(corner)) return kAnything;
        hull = {std::min(hull.low, corner), std::max(hull.high, corner)};
      }
      return hull;
    };
    if (head == "Add") {
      x = {x.low + y.low, x.high + y.high};
    } else if (head == "Mul") {
      x = corners([](double p, double q) { return p == 0 || q == 0 ? 0 : p * q; });
    } else if (head == "Max") {
      x = {std::max(x.low, y.low), std::max(x.high, y.high)};
    } else if (head == "Min") {
      x = {std::min(x.low, y.low), std::min(x.high, y.high)};
    } else if (is({"Mod", "PythonMod"}) && y.low > 0) {
      x = {0, y.high - 1};
    } else if (is({"FloorDiv", "CleanDiv"}) && y.low > 0) {
      x = corners([](double p, double q) { return std::floor(p / q); });
    } else if (is({"Rational", "IntTrueDiv", "FloatTrueDiv"}) && y.low > 0) {
      x = corners([](double p, double q) { return p / q; });
    } else if (is({"Pow", "PowByNatural", "FloatPow"}) && x.low >= 0 && y.low >= 0) {
      x = corners([](double p, double q) { return std::pow(p, q); });
    } else {
      return kAnything;
    }
  }
  return x;
}

std::optional<int64_t> Symbols::UpperBound(const Json& sym_int) {
  if (const std::optional<int64_t> fixed = sym_int["as_int"].Integer()) return fixed;
  const std::string_view text = TextOf(sym_int);
  const auto [found, is_new] = upper_bounds_.try_emplace(text.data());
  if (!is_new) return found->second;
  const std::optional<Expression> expression = ParseExpression(text);
  const double high = indices_.count(text) != 0 ? OfSymbol(text).high
                      : expression              ? Evaluate(*expression).high
                                                : kInfinity;
  if (high <= static_cast<double>(kLargestTerm)) found->second = static_cast<int64_t>(std::max(high, 0.0));
  return found->second;
}

}  // namespace preheat::pt2
