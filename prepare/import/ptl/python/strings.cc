// Operators on strings, which TorchScript treats as bytes, and operators that only print.
#include <algorithm>
#include <charconv>

#include "prepare/import/ptl/computed_text.h"
#include "prepare/import/ptl/open_list.h"
#include "prepare/import/ptl/python/python_call.h"

namespace preheat::ptl {
namespace {

constexpr std::string_view kSpaces = " \t\n\r\f\v";

// Builds a string from values. The result is a kOpaqueString if a value cannot be spelled exactly as TorchScript would.
class Writer {
 public:
  explicit Writer(Machine& m) : m_(m) {}

  void Put(std::string_view part) {
    m_.heap.Spend(part.size());
    if (m_.Step()) text_ += part;
  }

  void Put(const Item& item, bool is_inner = false) {
    if (item.Is(Kind::kInt)) return Put(ToString(item.integer));
    if (item.Is(Kind::kBool)) return Put(item.integer != 0 ? "True" : "False");
    if (item.Is(Kind::kNone)) return Put("None");
    if (item.Is(Kind::kString)) return Put(*item.text);
    if (item.Is(Kind::kComputedString)) {
      EndKnownPart();
      parts_.push_back(item.value);
      Put("?");
      known_from_ = text_.size();
      return;
    }
    if (item.Is(Kind::kList) && !is_inner && item.box->poison == nullptr) {
      Put("[");
      for (const Item& part : item.box->items) {
        if (&part != item.box->items.data()) Put(", ");
        Put(part, true);
      }
      return Put("]");
    }
    is_opaque_ = true;
    Put(item.Is(Kind::kOpaqueString) ? *item.text : item.Is(Kind::kReal) ? ToString(item.real) : "?");
  }

  Item Finish() {
    if (is_opaque_ || parts_.empty()) {
      return m_.heap.NewText(is_opaque_ ? Kind::kOpaqueString : Kind::kString, std::move(text_));
    }
    EndKnownPart();
    return Concatenated(m_, parts_);
  }

 private:
  void EndKnownPart() {
    if (known_from_ < text_.size()) parts_.push_back(BytesOf(m_, std::string_view(text_).substr(known_from_)));
  }

  Machine& m_;
  std::string text_;  // It has a question mark for each value that is not known.
  Values parts_;      // The bytes of all that comes before `known_from_`, if a part depends on data.
  size_t known_from_ = 0;
  bool is_opaque_ = false;
};

Item NewString(PythonCall& call, std::string_view text) { return call.m.heap.NewString(std::string(text)); }

Item Concatenate(PythonCall& call) {
  Writer writer(call.m);
  for (size_t i = 0; i < call.size(); ++i) writer.Put(call[i]);
  return writer.Finish();
}

Item FormatText(PythonCall& call) {
  Writer writer(call.m);
  std::string_view pattern = call.Text(0);
  for (size_t i = 1, at = 0; i < call.size() && (at = pattern.find("{}")) != std::string_view::npos; ++i) {
    writer.Put(pattern.substr(0, at));
    writer.Put(call[i]);
    pattern.remove_prefix(at + 2);
  }
  writer.Put(pattern);
  return writer.Finish();
}

Item FormatWithPercent(PythonCall& call) { return call.m.heap.NewText(Kind::kOpaqueString, std::string(call.Text(0))); }

// Applies a decomposition to the bytes `x` of a string that depends on data.
Item WithBytes(PythonCall& call, std::string_view decomposition, Variables variables) {
  variables.emplace_back("x", Datum::Tensor(call[0].value));
  return Item::ComputedString(TensorFrom(call.m, decomposition, std::move(variables)));
}

Item JoinTexts(PythonCall& call) {
  if (const std::optional<OpenList> list = OpenList::Of(call[1])) return list->Joined(call.m, call.Text(0));
  Writer writer(call.m);
  const Items& parts = call.Sequence(1);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) writer.Put(call[0]);
    writer.Put(parts[i]);
  }
  return writer.Finish();
}

Item Length(PythonCall& call) {
  if (call[0].Is(Kind::kComputedString)) return call.m.Number(SizeOf(call.m.b, call[0].value, 0));
  return Item::Int(static_cast<int64_t>(call.Text(0).size()));
}

Item Character(PythonCall& call) {
  if (call[0].Is(Kind::kComputedString) || call[1].Is(Kind::kComputed)) {
    const Variables variables = {{"x", Datum::Tensor(BytesOf(call.m, call[0]))},
                                 {"i", Datum::Tensor(call.m.Scalar(call[1]))}};
    return Item::ComputedString(TensorFrom(call.m, "unsqueeze(take(x, i), 0)", variables));
  }
  const size_t at = Position(call.m, call.Int(1), call.Text(0).size());
  return call.m.ok() ? NewString(call, call.Text(0).substr(at, 1)) : Item();
}

Item Characters(PythonCall& call) {
  Items items;
  for (const char& c : call.Text(0)) {
    if (call.m.Step()) items.push_back(NewString(call, {&c, 1}));
  }
  return call.NewList(std::move(items));
}

Item SliceText(PythonCall& call) {
  const std::string_view text = call.Text(0);
  std::string part;
  for (const size_t at : SlicePositions(call, text.size())) part += text[at];
  return NewString(call, part);
}

template <bool kToUpper>
Item InCase(PythonCall& call) {
  const char first = kToUpper ? 'a' : 'A';
  if (call[0].Is(Kind::kComputedString)) {
    return WithBytes(call, "where.self(x - first < 26, bitwise_xor(x, 32), x)",
                     {{"first", Datum::Number(call.m.b.Integer(first))}});
  }
  std::string text(call.Text(0));
  for (char& c : text) c = c >= first && c < first + 26 ? static_cast<char>(c ^ ('a' - 'A')) : c;
  return NewString(call, text);
}

// Charges the budget for the worst case of a substring search. Returns false if that exhausts it.
bool CanSearch(PythonCall& call) {
  if (call[1].Is(Kind::kString)) {
    call.m.heap.Spend(std::min<int64_t>(
        SaturatingMultiply(static_cast<int64_t>(call.Text(0).size()), static_cast<int64_t>(call.Text(1).size())),
        INT32_MAX));
  }
  return call.m.Step();
}

template <bool kLeft, bool kRight>
Item Strip(PythonCall& call) {
  const std::string_view unwanted = call.size() > 1 ? call.Text(1) : kSpaces;
  if (call[0].Is(Kind::kComputedString)) {
    return WithBytes(call,
                     "wanted = to(isin(x, unwanted, False, True), int64); seen = cumsum(wanted, 0);"
                     "masked_select(x, logical_and(seen >= left, seen - wanted < sum(wanted) + 1 - right))",
                     {{"unwanted", Datum::Tensor(BytesOf(call.m, unwanted))},
                      {"left", Datum::Number(call.m.b.Integer(kLeft ? 1 : 0))},
                      {"right", Datum::Number(call.m.b.Integer(kRight ? 1 : 0))}});
  }
  std::string_view text = CanSearch(call) ? call.Text(0) : "";
  if (kLeft) text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return NewString(call, kRight ? text.substr(0, text.find_last_not_of(unwanted) + 1) : text);
}

// Returns the part of the string that arguments 2 and 3, start and end, delimit.
std::string_view Window(PythonCall& call, size_t& start) {
  const std::string_view text = call.Text(0);
  const auto size = static_cast<int64_t>(text.size());
  const int64_t from = call.IntOr(2, 0);
  const int64_t to = call.IntOr(3, -1);
  start = static_cast<size_t>(std::clamp<int64_t>(from < 0 ? from + size : from, 0, size));
  const auto end = static_cast<size_t>(std::clamp<int64_t>(to < 0 ? to + size + 1 : to, 0, size));
  return text.substr(start, std::max(start, end) - start);
}

template <bool kAtEnd>
Item HasAffix(PythonCall& call) {
  size_t start = 0;
  const std::string_view text = Window(call, start);
  const std::string_view affix = call.Text(1);
  return Item::Bool(text.size() >= affix.size() &&
                    text.substr(kAtEnd ? text.size() - affix.size() : 0, affix.size()) == affix);
}

Item Find(PythonCall& call) {
  size_t start = 0;
  const size_t at = CanSearch(call) ? Window(call, start).find(call.Text(1)) : 0;
  return Item::Int(at == std::string_view::npos ? -1 : static_cast<int64_t>(start + at));
}

Item SplitAtMost(PythonCall& call, int64_t most) {
  std::string_view text = CanSearch(call) ? call.Text(0) : "";
  const bool at_spaces = call[1].Is(Kind::kNone);
  const std::string_view separator = at_spaces ? " " : call.Text(1);
  if (separator.empty()) return call.m.Fail(BadArgument("the separator is empty"));
  Items parts;
  while (call.m.Step()) {
    if (at_spaces) text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    if (at_spaces && text.empty()) break;
    const bool is_last = static_cast<int64_t>(parts.size()) == most;
    const size_t at = is_last ? std::string_view::npos : at_spaces ? text.find_first_of(kSpaces) : text.find(separator);
    parts.push_back(NewString(call, text.substr(0, at)));
    if (at == std::string_view::npos) break;
    text.remove_prefix(at + separator.size());
  }
  return call.NewList(std::move(parts));
}

Item Split(PythonCall& call) { return SplitAtMost(call, call.IntOr(2, -1)); }

Item ReplaceAtRunTime(PythonCall& call) {
  constexpr size_t kMaxPatternBytes = 64;
  const std::string_view old = call.Text(1);
  bool is_plain = !old.empty() && old.size() <= kMaxPatternBytes && call.IntOr(3, -1) < 0;
  for (size_t shift = 1; is_plain && shift < old.size(); ++shift) {
    is_plain = old.substr(shift) != old.substr(0, old.size() - shift);
  }
  if (is_plain) return Replaced(call.m, call[0].value, BytesOf(call.m, old), call.Text(2));
  return call.m.Fail(Unsupported(
      "in a string that depends on data, it can only replace every occurrence of a text of 1 to {} bytes that cannot "
      "overlap itself",
      kMaxPatternBytes));
}

Item Replace(PythonCall& call) {
  if (call[0].Is(Kind::kComputedString)) return ReplaceAtRunTime(call);
  const Items arguments = {call[2], SplitAtMost(call, call.IntOr(3, -1))};
  PythonCall join(call.m, arguments);
  return JoinTexts(join);
}

Item Ordinal(PythonCall& call) {
  const std::string_view text = call.Text(0);
  return text.size() == 1 ? Item::Int(static_cast<uint8_t>(text[0]))
                          : call.m.Fail(BadArgument("it needs one character"));
}

Item FromOrdinal(PythonCall& call) { return NewString(call, std::string(1, static_cast<char>(call.Int(0)))); }

Item ParseInteger(PythonCall& call) {
  const std::string_view text = call.Text(0);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_whole = error == std::errc() && end == text.data() + text.size();
  return is_whole ? Item::Int(number) : call.m.Fail(BadArgument("{} is no integer", Quote(text)));
}

Item DeviceType(PythonCall& call) { return NewString(call, call.Text(0).substr(0, call.Text(0).find(':'))); }

Item Nothing(PythonCall&) { return Item::None(); }

constexpr PythonOperator kOperators[] = {
    {"aten::Int", "str", 1, ParseInteger},
    {"aten::__getitem__", "str", 2, Character},
    {"aten::add", "str", 2, Concatenate},
    {"aten::chr", "-", 1, FromOrdinal},
    {"aten::device", "-", 1, Concatenate},
    {"aten::endswith", "-", 4, HasAffix<true>},
    {"aten::find", "-", 4, Find},
    {"aten::format", "-", 1, FormatText},
    {"aten::join", "-", 2, JoinTexts},
    {"aten::len", "str", 1, Length},
    {"aten::list", "-", 1, Characters},
    {"aten::lower", "-", 1, InCase<false>},
    {"aten::lstrip", "-", 2, Strip<true, false>},
    {"aten::ord", "-", 1, Ordinal},
    {"aten::percentFormat", "-", 1, FormatWithPercent},
    {"aten::replace", "-", 4, Replace},
    {"aten::rstrip", "-", 2, Strip<false, true>},
    {"aten::slice", "str", 4, SliceText},
    {"aten::split", "str", 3, Split},
    {"aten::startswith", "-", 4, HasAffix<false>},
    {"aten::str", "-", 1, Concatenate},
    {"aten::strip", "-", 2, Strip<true, true>},
    {"aten::upper", "-", 1, InCase<true>},
    {"aten::warn", "-", 2, Nothing, Flow::kNothing, false, 0},
    {"prim::Print", "-", 0, Nothing, Flow::kNothing, false, 0},
    {"prim::index", "-", 1, Nothing},
    {"prim::type", "-", 1, DeviceType},
};

}  // namespace

PythonOperators StringOperators() { return kOperators; }

}  // namespace preheat::ptl
