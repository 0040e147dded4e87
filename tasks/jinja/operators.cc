#include "tasks/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "tasks/common/failure.h"
#include "tasks/common/json.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks::jinja {
namespace {

using Kind = Value::Kind;

void CheckItemCount(double count) {
  if (count > kMaxItems) RefuseFile("a list grows beyond ", kMaxItems, " items");
}

Text Quote(const Text& text) {
  const std::string& bytes = text.bytes();
  const char quote = bytes.find('\'') != std::string::npos && bytes.find('"') == std::string::npos ? '"' : '\'';
  std::string quoted(1, quote);
  for (size_t end = 0; end < bytes.size();) {
    const char32_t character = NextCharacter(bytes, end);
    char escape[sizeof("\\uffff")];
    if (character == '\\' || character == static_cast<char32_t>(quote)) {
      quoted += {'\\', static_cast<char>(character)};
    } else if (character == '\n' || character == '\r' || character == '\t') {
      quoted += character == '\n' ? "\\n" : character == '\r' ? "\\r" : "\\t";
    } else if (!IsPrintable(character) && character <= 0xFFFF) {
      std::snprintf(escape, sizeof(escape), character <= 0xFF ? "\\x%02x" : "\\u%04x",
                    static_cast<uint16_t>(character));
      quoted += escape;
    } else {
      AppendCharacter(quoted, character);
    }
  }
  return Text(quoted + quote, text.AuthorOf());
}

const Value* FindKey(const Dict& dict, const Value& key) {
  const auto found =
      std::find_if(dict.rbegin(), dict.rend(), [&](const auto& entry) { return Equal(entry.first, key); });
  return found != dict.rend() ? &found->second : nullptr;
}

Value ComputeIntegers(std::string_view name, int64_t left, int64_t right) {
  int64_t result = 0;
  bool overflows = false;
  if (name == "+") {
    overflows = __builtin_add_overflow(left, right, &result);
  } else if (name == "-") {
    overflows = __builtin_sub_overflow(left, right, &result);
  } else if (name == "*" || name == "**") {
    const auto a = static_cast<double>(left), b = static_cast<double>(right);
    const double real = name == "*" ? a * b : std::pow(a, b);
    overflows = !(std::abs(real) < (name == "*" ? 0x1p62 : 0x1p53));
    if (!overflows) result = name == "*" ? left * right : std::llround(real);
  } else if (left == INT64_MIN) {
    overflows = true;
  } else {
    const bool rounds_down = left % right != 0 && (left < 0) != (right < 0);
    result = name == "%" ? left % right + (rounds_down ? right : 0) : left / right - (rounds_down ? 1 : 0);
  }
  if (overflows) RefuseFile("an integer grows too large");
  return result;
}

Value ComputeNumbers(std::string_view name, const Value& left, const Value& right) {
  const double a = left.AsReal(), b = right.AsReal();
  if (b == 0 && (name[0] == '/' || name == "%")) RefuseFile("it divides by zero");
  if (!left.Is(Kind::kReal) && !right.Is(Kind::kReal) && name != "/" && (name != "**" || b >= 0))
    return ComputeIntegers(name, left.AsInteger(), right.AsInteger());
  if (name == "+" || name == "-") return name == "+" ? a + b : a - b;
  if (name[0] == '*') return name == "*" ? a * b : std::pow(a, b);
  return name == "/" ? a / b : name == "//" ? std::floor(a / b) : a - b * std::floor(a / b);
}

Value Repeat(const Value& sequence, int64_t count) {
  CheckItemCount(static_cast<double>(count) * (sequence.Is(Kind::kList) ? std::max<double>(1, Length(sequence)) : 1));
  Text text;
  List items;
  for (int64_t i = 0; i < count; ++i) {
    if (sequence.Is(Kind::kText)) text.Append(sequence.AsText());
    if (sequence.Is(Kind::kList)) items.insert(items.end(), sequence.AsList().begin(), sequence.AsList().end());
  }
  return sequence.Is(Kind::kText) ? Value(std::move(text)) : Value(std::move(items));
}

// Fills in %s, %d and %%.
Text Interpolate(const Text& pattern, const Value& values) {
  const List items = values.Is(Kind::kList) ? values.AsList() : List{values};
  Text result;
  size_t done = 0, used = 0;
  for (size_t sign = 0; (sign = pattern.bytes().find('%', done)) != std::string::npos; done = sign + 2) {
    const std::string letter = pattern.bytes().substr(sign + 1, 1);
    if (letter != "s" && letter != "d" && letter != "%")
      RefuseUnsupported("formats other than %s and %d are not supported");
    if (letter != "%" && used == items.size()) RefuseFile("a format has too few arguments");
    result.Append(pattern.Part(done, sign - done)).Append(letter == "%" ? Text("%") : ToText(items[used++]));
  }
  return result.Append(pattern.Part(done));
}

// Gives where each character of a string starts, and then its end.
std::vector<size_t> Boundaries(const std::string& text) {
  std::vector<size_t> boundaries = {0};
  for (size_t end = 0; end < text.size(); boundaries.push_back(end)) NextCharacter(text, end);
  return boundaries;
}

}  // namespace

bool IsTruthy(const Value& value) {
  if (value.is_missing()) return false;
  if (value.Is(Kind::kText)) return value.AsText().size() > 0;
  return value.is_number() ? value.AsReal() != 0 : value.Is(Kind::kHandle) || Length(value) > 0;
}

Text ToText(const Value& value) {
  return value.Is(Kind::kText) ? value.AsText() : value.Is(Kind::kUndefined) ? Text() : ToRepr(value);
}

Text ToRepr(const Value& value) {
  Text text;
  switch (value.kind()) {
    case Kind::kUndefined:
      return Text("Undefined");
    case Kind::kNone:
      return Text("None");
    case Kind::kBool:
      return Text(value.AsBool() ? "True" : "False");
    case Kind::kText:
      return Quote(value.AsText());
    case Kind::kList:
      for (const Value& item : value.AsList()) text.Append(text.size() > 0 ? ", " : "").Append(ToRepr(item));
      return Text("[").Append(text).Append("]");
    case Kind::kDict:
      for (const auto& [key, item] : value.AsDict())
        text.Append(text.size() > 0 ? ", " : "").Append(ToRepr(key)).Append(": ").Append(ToRepr(item));
      return Text("{").Append(text).Append("}");
    default:
      return ToJson(value);
  }
}

bool Equal(const Value& left, const Value& right) {
  if (left.Is(Kind::kInteger) && right.Is(Kind::kInteger)) return left.AsInteger() == right.AsInteger();
  if (left.is_number() && right.is_number()) return left.AsReal() == right.AsReal();
  if (left.kind() != right.kind() || left.weight() != right.weight()) return false;
  if (left.Is(Kind::kText)) return left.AsString() == right.AsString();
  if (left.Is(Kind::kList))
    return std::equal(left.AsList().begin(), left.AsList().end(), right.AsList().begin(), right.AsList().end(), Equal);
  if (!left.Is(Kind::kDict)) return left.is_missing() || left.AsHandle() == right.AsHandle();
  return std::all_of(left.AsDict().begin(), left.AsDict().end(), [&](const auto& entry) {
    const Value* other = FindKey(right.AsDict(), entry.first);
    return other != nullptr && Equal(entry.second, *other);
  });
}

bool Less(const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) return left.AsReal() < right.AsReal();
  if (left.Is(Kind::kText) && right.Is(Kind::kText)) return left.AsString() < right.AsString();
  if (!left.Is(Kind::kList) || !right.Is(Kind::kList))
    RefuseFile("it cannot order a value that is ", left.KindName(), " and one that is ", right.KindName());
  const List &a = left.AsList(), &b = right.AsList();
  const auto [in_a, in_b] = std::mismatch(a.begin(), a.end(), b.begin(), b.end(), Equal);
  return in_b != b.end() && (in_a == a.end() || Less(*in_a, *in_b));
}

bool Contains(const Value& container, const Value& item) {
  if (container.Is(Kind::kText)) return FindText(container.AsString(), item.AsString()) != std::string::npos;
  if (container.Is(Kind::kDict)) return FindKey(container.AsDict(), item) != nullptr;
  const Value items = Iterate(container);
  return std::any_of(items.AsList().begin(), items.AsList().end(), [&](const Value& one) { return Equal(one, item); });
}

Value Compute(std::string_view name, const Value& left, const Value& right) {
  const auto are_both = [&](Kind kind) { return left.Is(kind) && right.Is(kind); };
  const auto is_sequence = [](const Value& value) { return value.Is(Kind::kText) || value.Is(Kind::kList); };
  if (name == "~" || (name == "+" && are_both(Kind::kText))) return std::move(ToText(left).Append(ToText(right)));
  if (left.is_number() && right.is_number()) return ComputeNumbers(name, left, right);
  if (name == "+" && are_both(Kind::kList)) {
    List items = left.AsList();
    items.insert(items.end(), right.AsList().begin(), right.AsList().end());
    CheckItemCount(static_cast<double>(items.size()));
    return items;
  }
  if (name == "*" && is_sequence(left)) return Repeat(left, right.AsInteger());
  if (name == "*" && is_sequence(right)) return Repeat(right, left.AsInteger());
  if (name == "%" && left.Is(Kind::kText)) return Interpolate(left.AsText(), right);
  RefuseFile("it cannot apply ", name, " to a value that is ", left.KindName(), " and one that is ", right.KindName());
}

Value Iterate(const Value& value) {
  List items;
  if (value.Is(Kind::kDict)) {
    for (const auto& entry : value.AsDict()) items.push_back(entry.first);
  } else if (value.Is(Kind::kText)) {
    CheckItemCount(static_cast<double>(Length(value)));
    const std::vector<size_t> starts = Boundaries(value.AsString());
    for (size_t i = 1; i < starts.size(); ++i)
      items.emplace_back(value.AsText().Part(starts[i - 1], starts[i] - starts[i - 1]));
  } else if (!value.Is(Kind::kUndefined)) {
    if (!value.Is(Kind::kList)) RefuseFile("it cannot go through a value that is ", value.KindName());
    return value;
  }
  return items;
}

int64_t Length(const Value& value) {
  if (value.Is(Kind::kText)) return static_cast<int64_t>(CharacterCount(value.AsString()));
  return static_cast<int64_t>(value.Is(Kind::kDict) ? value.AsDict().size() : Iterate(value).AsList().size());
}

Value Index(const Value& object, const Value& key) {
  if (object.Is(Kind::kUndefined)) RefuseFile("it reads ", Excerpt(ToText(key).bytes()), " of a value that is missing");
  if (object.Is(Kind::kDict)) {
    const Value* found = FindKey(object.AsDict(), key);
    return found != nullptr ? *found : Value();
  }
  if (!key.Is(Kind::kInteger) || !(object.Is(Kind::kList) || object.Is(Kind::kText))) return {};
  const int64_t length = Length(object);
  const int64_t index = key.AsInteger() + (key.AsInteger() < 0 ? length : 0);
  if (index < 0 || index >= length) return {};
  return object.Is(Kind::kList) ? object.AsList()[index] : Slice(object, index, index + 1, {});
}

Value Slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  const bool is_text = object.Is(Kind::kText);
  const auto length = is_text ? Length(object) : static_cast<int64_t>(object.AsList().size());
  const int64_t stride = step.is_missing() ? 1 : std::clamp<int64_t>(step.AsInteger(), -INT32_MAX, INT32_MAX);
  if (stride == 0) RefuseFile("a slice has a step of zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const auto place = [&](const Value& given, bool is_high_by_default) {
    if (given.is_missing()) return lowest + (is_high_by_default ? length : 0);
    return std::clamp(given.AsInteger() + (given.AsInteger() < 0 ? length : 0), lowest, lowest + length);
  };
  const int64_t first = place(start, stride < 0), end = place(stop, stride > 0);
  const std::vector<size_t> starts = is_text ? Boundaries(object.AsString()) : std::vector<size_t>();
  if (is_text && stride == 1) return object.AsText().Part(starts[first], starts[std::max(first, end)] - starts[first]);
  Text text;
  List items;
  for (int64_t i = first; stride > 0 ? i < end : i > end; i += stride) {
    if (is_text) text.Append(object.AsText().Part(starts[i], starts[i + 1] - starts[i]));
    if (!is_text) items.push_back(object.AsList()[i]);
  }
  return is_text ? Value(std::move(text)) : Value(std::move(items));
}

void Put(Dict& dict, const Value& key, Value value) {
  for (auto& entry : dict) {
    if (!Equal(entry.first, key)) continue;
    entry.second = std::move(value);
    return;
  }
  dict.emplace_back(key, std::move(value));
}

}  // namespace preheat::tasks::jinja
