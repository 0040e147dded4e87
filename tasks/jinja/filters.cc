// Jinja's filters and tests.
#include <algorithm>
#include <cmath>
#include <list>
#include <set>

#include "tasks/common/failure.h"
#include "tasks/common/json.h"
#include "tasks/common/utf8.h"
#include "tasks/jinja/builtins.h"
#include "tasks/jinja/operators.h"

namespace preheat::tasks::jinja {
namespace {

using Kind = Value::Kind;

bool IsAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Follows a path such as "function.name". Without one it gives the item.
Value AttributeOf(Value item, const Value& path) {
  if (path.is_missing()) return item;
  if (!path.Is(Kind::kText)) return Index(item, path);
  const Value names = CallMethod("split", path, {{"."}, {}});
  for (const Value& name : names.AsList()) item = Index(item, name);
  return item;
}

// Gives the arguments after the first `count`, for the filter or the test that they are meant for.
Arguments After(size_t count, Arguments arguments) {
  List& items = arguments.positional;
  items.erase(items.begin(), items.begin() + static_cast<ptrdiff_t>(std::min(count, items.size())));
  return arguments;
}

// A filter that calls another for each item must not multiply the work.
void CheckWork(const List& items, const Arguments& arguments) {
  if (static_cast<double>(items.size()) * static_cast<double>(Value(arguments.positional).weight()) > Text::kMaxBytes)
    RefuseFile("a filter has too much to do");
}

// Covers select, reject, selectattr and rejectattr.
List Select(std::string_view name, const List& items, const Arguments& arguments) {
  CheckWork(items, arguments);
  const size_t test_position = EndsWith(name, "attr") ? 1 : 0;
  const Value test = arguments.Get(test_position);
  const Arguments rest = After(test_position + 1, arguments);
  List kept;
  for (const Value& item : items) {
    const Value tested = test_position > 0 ? AttributeOf(item, arguments.Get(0)) : item;
    const bool passes = test.is_missing() ? IsTruthy(tested) : ApplyTest(test.AsString(), tested, rest);
    if (passes == StartsWith(name, "select")) kept.push_back(item);
  }
  return kept;
}

List Map(List items, const Arguments& arguments) {
  CheckWork(items, arguments);
  const Arguments rest = After(1, arguments);
  const Value filter = arguments.Get(0);
  if (Equal(filter, "map")) RefuseUnsupported("the filter map cannot apply itself");
  uint64_t weight = 0;
  for (Value& item : items) {
    item = filter.is_missing() ? AttributeOf(item, arguments.Get(0, "attribute"))
                               : ApplyFilter(filter.AsString(), item, rest);
    if (filter.is_missing() && item.Is(Kind::kUndefined)) item = arguments.Get(0, "default");
    if ((weight += item.weight()) > Text::kMaxBytes) RefuseFile("a filter has too much to do");
  }
  return items;
}

Value SortKey(const Value& item, const Value& attribute, const Value& is_case_sensitive) {
  const Value key = AttributeOf(item, attribute);
  return key.Is(Kind::kText) && !IsTruthy(is_case_sensitive) ? CallMethod("lower", key, {}) : key;
}

List Sort(const List& items, const Value& attribute, const Value& is_case_sensitive, const Value& is_reversed) {
  // A list's sort is stable, and is safe even if the order is inconsistent, as with NaN.
  std::list<std::pair<Value, Value>> ordered;
  for (const Value& item : items) ordered.emplace_back(SortKey(item, attribute, is_case_sensitive), item);
  ordered.sort([is_descending = IsTruthy(is_reversed)](const auto& a, const auto& b) {
    return is_descending ? Less(b.first, a.first) : Less(a.first, b.first);
  });
  List sorted;
  for (const auto& entry : ordered) sorted.push_back(entry.second);
  return sorted;
}

List Unique(const List& items, const Arguments& arguments) {
  std::set<std::string> seen;
  List kept;
  for (const Value& item : items) {
    const Value key = SortKey(item, arguments.Get(1, "attribute"), arguments.Get(0, "case_sensitive"));
    if (seen.insert(ToRepr(key).bytes()).second) kept.push_back(item);
  }
  return kept;
}

Value FilterItems(std::string_view name, const List& items, const Arguments& arguments) {
  if (name == "list") return items;
  if (name == "reverse") return List(items.rbegin(), items.rend());
  if (name == "map") return Map(items, arguments);
  if (name == "unique") return Unique(items, arguments);
  if (name == "sort")
    return Sort(items, arguments.Get(2, "attribute"), arguments.Get(1, "case_sensitive"), arguments.Get(0, "reverse"));
  if (name == "min" || name == "max")
    return Index(Sort(items, arguments.Get(1, "attribute"), arguments.Get(0, "case_sensitive"), name == "max"),
                 int64_t{0});
  if (name == "join") {
    const List parts = Map(items, {{}, {{"attribute", arguments.Get(1, "attribute")}}});
    return CallMethod("join", ToText(arguments.Get(0, "d")), {{Value(parts)}, {}});
  }
  if (name != "sum") return Select(name, items, arguments);
  Value sum = int64_t{0};
  for (const Value& item : items) sum = Compute("+", sum, AttributeOf(item, arguments.Get(0, "attribute")));
  return sum;
}

// An indent is a string, or a number of spaces.
Text IndentOf(const Value& width) { return (width.Is(Kind::kText) ? width : Compute("*", " ", width)).AsText(); }

Text Indent(const Text& text, const Arguments& arguments) {
  const Value width = arguments.Get(0, "width");
  const Text indent = IndentOf(width.is_missing() ? int64_t{4} : width);
  const Value lines = CallMethod("split", text, {{"\n"}, {}});
  Text indented;
  for (const Value& line : lines.AsList()) {
    const bool is_first = &line == lines.AsList().data();
    if (!is_first) indented.Append("\n");
    if (is_first ? IsTruthy(arguments.Get(1, "first")) : IsTruthy(line) || IsTruthy(arguments.Get(2, "blank")))
      indented.Append(indent);
    indented.Append(line.AsText());
  }
  return indented;
}

// The arguments are those of the filter that transformers puts in the place of Jinja's.
Text JsonOf(const Value& value, const Arguments& arguments) {
  JsonStyle style;
  style.ensure_ascii = IsTruthy(arguments.Get(0, "ensure_ascii"));
  style.sort_keys = IsTruthy(arguments.Get(3, "sort_keys"));
  if (const Value indent = arguments.Get(1, "indent"); !indent.is_missing()) {
    style.indent = IndentOf(indent).bytes();
    style.item_separator = ",";
  }
  if (const Value separators = arguments.Get(2, "separators"); !separators.is_missing()) {
    style.item_separator = Index(separators, int64_t{0}).AsString();
    style.key_separator = Index(separators, int64_t{1}).AsString();
  }
  return ToJson(value, style);
}

// Gives an undefined value for what is no number.
Value NumberOf(const Value& value) {
  if (!value.Is(Kind::kText)) return value.is_number() ? value : Value();
  // JSON's numbers are Python's, but for a plus and leading zeros.
  std::string digits = CallMethod("strip", value, {}).AsString();
  if (StartsWith(digits, "+")) digits.erase(0, 1);
  const size_t start = StartsWith(digits, "-") ? 1 : 0;
  const size_t whole_digits = std::min(digits.find_first_not_of("0123456789", start), digits.size()) - start;
  if (whole_digits > 0) digits.erase(start, std::min(digits.find_first_not_of('0', start) - start, whole_digits - 1));
  try {
    const Value parsed = ParseJson(digits);
    return parsed.is_number() && !parsed.Is(Kind::kBool) ? parsed : Value();
  } catch (const Failure&) {
    return {};
  }
}

Value ToNumber(const Value& value, bool is_integer, const Value& otherwise) {
  const Value number = NumberOf(value);
  if (number.is_missing()) return !otherwise.Is(Kind::kUndefined) ? otherwise : is_integer ? Value(int64_t{0}) : 0.0;
  if (!is_integer) return number.AsReal();
  if (!(std::abs(number.AsReal()) < 0x1p63)) RefuseFile("an integer grows too large");
  return number.Is(Kind::kReal) ? static_cast<int64_t>(number.AsReal()) : number.AsInteger();
}

Text EscapeHtml(Value text) {
  for (const auto& [from, to] :
       {std::pair("&", "&amp;"), {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {"\"", "&#34;"}})
    text = CallMethod("replace", text, {{from, to}, {}});
  return text.AsText();
}

}  // namespace

Value ApplyFilter(std::string_view name, const Value& operand, const Arguments& arguments) {
  if (name == "length" || name == "count") return Length(operand);
  if (name == "tojson") return JsonOf(operand, arguments);
  if (name == "string" || name == "safe") return ToText(operand);
  if (name == "trim") return CallMethod("strip", ToText(operand), arguments);
  if (IsAmong(name, {"upper", "lower", "capitalize", "title"})) return CallMethod(name, ToText(operand), {});
  if (name == "replace") {
    const List given = {ToText(arguments.Get(0)), ToText(arguments.Get(1)), arguments.Get(2, "count")};
    return CallMethod(name, ToText(operand), {given, {}});
  }
  if (name == "default" || name == "d") {
    const bool is_lacking = IsTruthy(arguments.Get(1, "boolean")) ? !IsTruthy(operand) : operand.Is(Kind::kUndefined);
    return !is_lacking ? operand : arguments.positional.empty() ? Value("") : arguments.Get(0);
  }
  if (name == "items") return operand.Is(Kind::kUndefined) ? List() : CallMethod(name, operand.AsDict(), {});
  if (name == "dictsort") {
    const int64_t key = Equal(arguments.Get(1, "by"), "value") ? 1 : 0;
    return Sort(CallMethod("items", operand.AsDict(), {}).AsList(), key, arguments.Get(0, "case_sensitive"),
                arguments.Get(2, "reverse"));
  }
  if (name == "first" || name == "last") return Index(Iterate(operand), int64_t{name == "first" ? 0 : -1});
  if (name == "reverse" && operand.Is(Kind::kText)) return Slice(operand, {}, {}, int64_t{-1});
  if (name == "int" || name == "float") return ToNumber(operand, name == "int", arguments.Get(0, "default"));
  if (name == "abs") return Less(operand, 0.0) ? Compute("-", int64_t{0}, operand) : operand;
  if (name == "indent") return Indent(ToText(operand), arguments);
  if (name == "format") return Compute("%", ToText(operand), arguments.positional);
  if (name == "escape" || name == "e") return EscapeHtml(ToText(operand));
  if (!IsAmong(name, {"list", "reverse", "map", "unique", "sort", "min", "max", "join", "sum", "select", "reject",
                      "selectattr", "rejectattr"})) {
    RefuseUnsupported("Preheat does not have the filter ", Excerpt(name));
  }
  const bool takes_none = name == "map" || StartsWith(name, "select") || StartsWith(name, "reject");
  return takes_none && !IsTruthy(operand) ? List() : FilterItems(name, Iterate(operand).AsList(), arguments);
}

bool ApplyTest(std::string_view name, const Value& operand, const Arguments& arguments) {
  constexpr std::pair<std::string_view, Kind> kKinds[] = {
      {"undefined", Kind::kUndefined}, {"none", Kind::kNone},   {"boolean", Kind::kBool}, {"integer", Kind::kInteger},
      {"float", Kind::kReal},          {"string", Kind::kText}, {"mapping", Kind::kDict}, {"callable", Kind::kHandle}};
  const Value other = arguments.Get(0);
  if (IsAmong(name, {"==", "eq", "equalto"})) return Equal(operand, other);
  if (name == "!=" || name == "ne") return !Equal(operand, other);
  if (name == "in") return Contains(other, operand);
  if (IsAmong(name, {"<", "lt", "lessthan"})) return Less(operand, other);
  if (IsAmong(name, {">", "gt", "greaterthan"})) return Less(other, operand);
  if (name == "<=" || name == "le") return !Less(other, operand);
  if (name == ">=" || name == "ge") return !Less(operand, other);
  if (name == "defined") return !operand.Is(Kind::kUndefined);
  if (name == "number") return operand.is_number();
  if (name == "true" || name == "false") return operand.Is(Kind::kBool) && operand.AsBool() == (name == "true");
  if (name == "sameas") return operand.kind() == other.kind() && Equal(operand, other);
  if (name == "iterable" || name == "sequence")
    return !operand.Is(Kind::kNone) && !operand.is_number() && !operand.Is(Kind::kHandle);
  if (name == "odd" || name == "even")
    return IsTruthy(Compute("%", operand.AsInteger(), int64_t{2})) == (name == "odd");
  if (name == "divisibleby") return !IsTruthy(Compute("%", operand.AsInteger(), other));
  for (const auto& [own_name, kind] : kKinds) {
    if (name == own_name) return operand.Is(kind);
  }
  RefuseUnsupported("Preheat does not have the test ", Excerpt(name));
}

}  // namespace preheat::tasks::jinja
