// Python's methods of strings and dicts, and the global functions.
#include <algorithm>
#include <ctime>
#include <set>

#include "tasks/common/failure.h"
#include "tasks/common/utf8.h"
#include "tasks/jinja/builtins.h"
#include "tasks/jinja/operators.h"

namespace preheat::tasks::jinja {
namespace {

bool IsPythonSpace(char32_t character) { return IsWhiteSpace(character) || (character >= 0x1C && character <= 0x1F); }

Text Strip(const Text& text, const Value& characters, bool left, bool right) {
  std::set<char32_t> listed;
  for (size_t i = 0; !characters.is_missing() && i < characters.AsString().size();)
    listed.insert(NextCharacter(characters.AsString(), i));
  const auto goes = [&](char32_t one) { return characters.is_missing() ? IsPythonSpace(one) : listed.count(one) > 0; };
  size_t start = 0, end = text.size();
  for (size_t next = start; left && next < end && goes(NextCharacter(text.bytes(), next));) start = next;
  for (size_t next = end; right && next > start && goes(PreviousCharacter(text.bytes(), next));) end = next;
  return text.Part(start, std::max(start, end) - start);
}

// A negative `limit` is none.
List SplitAtSpaces(const Text& text, int64_t limit) {
  List parts;
  size_t start = 0;
  for (size_t end = 0; start < text.size() && parts.size() <= kMaxItems;) {
    const size_t here = end;
    if (end < text.size() && !IsPythonSpace(NextCharacter(text.bytes(), end))) continue;
    if (here > start && static_cast<int64_t>(parts.size()) == limit) break;
    if (here > start) parts.emplace_back(text.Part(start, here - start));
    start = end;
  }
  if (start < text.size()) parts.emplace_back(text.Part(start));
  return parts;
}

List Split(const Text& text, const Value& separator, const Value& max_splits, bool from_right) {
  const int64_t limit = max_splits.is_missing() ? -1 : max_splits.AsInteger();
  if (separator.is_missing()) return SplitAtSpaces(text, limit);
  const std::string& mark = separator.AsString();
  if (mark.empty()) RefuseFile("the separator is empty");
  std::vector<size_t> places;
  for (size_t place = 0; (place = FindText(text.bytes(), mark, place)) != std::string::npos; place += mark.size()) {
    places.push_back(place);
    if (places.size() > kMaxItems) RefuseFile("a string has more than ", kMaxItems, " parts");
  }
  const size_t count = limit < 0 ? places.size() : std::min<uint64_t>(limit, places.size());
  List parts;
  size_t done = 0;
  for (size_t i = from_right ? places.size() - count : 0; parts.size() < count; done = places[i++] + mark.size())
    parts.emplace_back(text.Part(done, places[i] - done));
  parts.emplace_back(text.Part(done));
  return parts;
}

Text Join(const Text& separator, const List& parts) {
  Text joined;
  for (const Value& part : parts) joined.Append(&part != parts.data() ? separator : Text()).Append(ToText(part));
  return joined;
}

// `name` is upper, lower, capitalize or title.
Text ChangeCase(const Text& text, std::string_view name) {
  std::string changed;
  bool follows_letter = false;
  for (size_t end = 0; end < text.size();) {
    const bool is_upper = name == "upper" || (name == "capitalize" && end == 0) || (name == "title" && !follows_letter);
    const char32_t character = NextCharacter(text.bytes(), end);
    AppendCharacter(changed, ToCase(character, is_upper));
    follows_letter = ToCase(character, true) != ToCase(character, false);
  }
  return Text(std::move(changed), text.AuthorOf());
}

// Fills in {}, {0} and {name}.
Text FormatFields(const Text& pattern, const Arguments& arguments) {
  const std::string& bytes = pattern.bytes();
  Text result;
  size_t done = 0, used = 0;
  for (size_t brace = 0; (brace = bytes.find_first_of("{}", done)) != std::string::npos;) {
    const bool is_doubled = bytes[brace + 1] == bytes[brace];
    result.Append(pattern.Part(done, brace - done + (is_doubled ? 1 : 0)));
    done = is_doubled ? brace + 2 : bytes.find('}', brace) + 1;
    if (is_doubled) continue;
    if (done < brace + 2) RefuseFile("a format has a single brace");
    const std::string name = bytes.substr(brace + 1, done - brace - 2);
    const size_t position = name.empty() ? used++ : name.size() == 1 && name[0] <= '9' ? name[0] - '0' : SIZE_MAX;
    const Value value = arguments.Get(position, name);
    if (value.Is(Value::Kind::kUndefined)) RefuseUnsupported("it cannot fill in the field ", Excerpt(name));
    result.Append(ToText(value));
  }
  return result.Append(pattern.Part(done));
}

Value CallOnText(std::string_view name, const Text& text, const Arguments& arguments) {
  const Value first = arguments.Get(0, "sep");
  const std::string& bytes = text.bytes();
  if (name == "strip" || name == "lstrip" || name == "rstrip")
    return Strip(text, first, name[0] != 'r', name[0] != 'l');
  if (name == "split" || name == "rsplit") return Split(text, first, arguments.Get(1, "maxsplit"), name[0] == 'r');
  if (name == "upper" || name == "lower" || name == "capitalize" || name == "title") return ChangeCase(text, name);
  if (name == "replace") return Join(arguments.Get(1).AsText(), Split(text, first.AsText(), arguments.Get(2), false));
  if (name == "join") return Join(text, Iterate(first).AsList());
  if (name == "format") return FormatFields(text, arguments);
  if (name == "count") return static_cast<int64_t>(Split(text, first.AsText(), {}, false).size()) - 1;
  if (name == "isdigit") return !bytes.empty() && bytes.find_first_not_of("0123456789") == std::string::npos;
  if (name == "removeprefix") return text.Part(StartsWith(bytes, first.AsString()) ? first.AsString().size() : 0);
  if (name == "removesuffix")
    return text.Part(0, bytes.size() - (EndsWith(bytes, first.AsString()) ? first.AsString().size() : 0));
  if (name == "splitlines") {
    List lines = Split(text, "\n", {}, false);
    if (!IsTruthy(lines.back())) lines.pop_back();
    for (Value& line : lines) line = CallOnText("removesuffix", line.AsText(), {{"\r"}, {}});
    return lines;
  }
  if (name == "find" || name == "rfind") {
    const List parts = Split(text, first.AsText(), int64_t{1}, name == "rfind");
    return parts.size() == 1 ? -1 : Length(parts[0]);
  }
  if (name == "startswith" || name == "endswith") {
    const List choices = first.Is(Value::Kind::kList) ? first.AsList() : List{first};
    return std::any_of(choices.begin(), choices.end(), [&](const Value& choice) {
      return (name == "startswith" ? StartsWith : EndsWith)(bytes, choice.AsString());
    });
  }
  RefuseUnsupported("Preheat does not have the method ", Excerpt(name), " of a string");
}

Value CallOnDict(std::string_view name, const Value& dict, const Arguments& arguments) {
  if (name == "keys") return Iterate(dict);
  if (name == "copy") return dict;
  if (name == "get") {
    if (Contains(dict, arguments.Get(0))) return Index(dict, arguments.Get(0));
    return arguments.positional.size() > 1 ? arguments.Get(1) : Value(nullptr);
  }
  if (name != "items" && name != "values")
    RefuseUnsupported("Preheat does not have the method ", Excerpt(name), " of a dict");
  List items;
  for (const auto& [key, value] : dict.AsDict()) items.push_back(name == "items" ? Value(List{key, value}) : value);
  return items;
}

List MakeRange(const Arguments& arguments) {
  const size_t count = arguments.positional.size();
  const int64_t stop = arguments.Get(count > 1 ? 1 : 0).AsInteger();
  const int64_t step = count > 2 ? arguments.Get(2).AsInteger() : 1;
  List numbers;
  for (int64_t i = count > 1 ? arguments.Get(0).AsInteger() : 0; step >= 0 ? i < stop : i > stop;) {
    numbers.emplace_back(i);
    if (numbers.size() > kMaxItems) RefuseFile("a range has more than ", kMaxItems, " numbers");
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return numbers;
}

Text FormatNow(const std::string& format) {
  const std::time_t now = std::time(nullptr);
  std::tm local = {};
  char text[256];
  return Text(RepairUtf8({text, std::strftime(text, sizeof(text), format.c_str(), localtime_r(&now, &local))}));
}

}  // namespace

Value CallMethod(std::string_view name, const Value& object, const Arguments& arguments) {
  if (object.Is(Value::Kind::kText)) return CallOnText(name, object.AsText(), arguments);
  if (object.Is(Value::Kind::kDict)) return CallOnDict(name, object, arguments);
  RefuseFile("it calls the method ", Excerpt(name), " of a value that is ", object.KindName());
}

Value CallFunction(std::string_view name, const Arguments& arguments) {
  if (name == "range") return MakeRange(arguments);
  if (name == "strftime_now") return FormatNow(arguments.Get(0).AsString());
  if (name == "raise_exception") RefuseArgument("it refuses the chat: ", Excerpt(ToText(arguments.Get(0)).bytes()));
  if (name != "dict") RefuseUnsupported("Preheat does not have the function ", Excerpt(name));
  Dict dict = arguments.positional.empty() ? Dict() : arguments.Get(0).AsDict();
  for (const auto& [key, value] : arguments.named) Put(dict, Text(key, Author::kUser), value);
  return dict;
}

}  // namespace preheat::tasks::jinja
