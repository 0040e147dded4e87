#include "tasks/common/json.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "tasks/common/failure.h"
#include "tasks/common/utf8.h"

namespace preheat::tasks {
namespace {

// Builds Values from the parser's events, which keeps the order of keys and spares a second tree.
class ValueBuilder {
 public:
  explicit ValueBuilder(Author author) : author_(author), open_(1) {}
  const Value& result() const { return open_[0][0]; }

  // NOLINTBEGIN(readability-identifier-naming): the parser chooses these names
  bool null() { return Add(nullptr); }
  bool boolean(bool boolean) { return Add(boolean); }
  bool number_integer(int64_t number) { return Add(number); }
  bool number_unsigned(uint64_t number) {
    return Add(number > INT64_MAX ? Value(static_cast<double>(number)) : Value(static_cast<int64_t>(number)));
  }
  bool number_float(double number, const std::string& /*spelling*/) { return Add(number); }
  bool string(const std::string& text) { return Add(Text(text, author_)); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool key(const std::string& text) { return string(text); }
  bool start_array(size_t /*count*/) {
    if (open_.size() > Value::kMaxDepth) RefuseFile("it is nested more than ", Value::kMaxDepth, " deep");
    open_.emplace_back();
    return true;
  }
  bool end_array() { return Add(Close()); }
  bool start_object(size_t count) { return start_array(count); }
  bool end_object() {
    List items = Close();
    Dict entries(items.size() / 2);
    for (size_t i = 0; i < entries.size(); ++i) entries[i] = {std::move(items[2 * i]), std::move(items[2 * i + 1])};
    return Add(std::move(entries));
  }
  static bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find("] ") + 2);
    RefuseFile("it is not valid JSON: ", reason.substr(0, reason.find("; last read")).substr(0, 200));
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  bool Add(Value value) {
    open_.back().push_back(std::move(value));
    return true;
  }
  List Close() {
    List items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  Author author_;
  std::vector<List> open_;
};

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}
  Text Take() { return std::move(out_); }

  void Write(const Value& value, int level) {
    switch (value.kind()) {
      case Value::Kind::kText:
        return WriteString(value.AsText());
      case Value::Kind::kList:
        return WriteItems("[", value.AsList(), "]", level, [&](const Value& item) { Write(item, level + 1); });
      case Value::Kind::kDict:
        return WriteDict(value.AsDict(), level);
      default:
        out_.Append(Scalar(value));
    }
  }

 private:
  static std::string Scalar(const Value& value) {
    if (value.Is(Value::Kind::kNone)) return "null";
    if (value.Is(Value::Kind::kBool)) return value.AsBool() ? "true" : "false";
    if (value.Is(Value::Kind::kInteger)) return std::to_string(value.AsInteger());
    if (!value.Is(Value::Kind::kReal)) RefuseFile("JSON cannot hold a value that is ", value.KindName());
    const double real = value.AsReal();
    if (std::isfinite(real)) return nlohmann::json(real).dump();
    return std::isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity";
  }

  void WriteDict(Dict entries, int level) {
    for (auto& [key, value] : entries) {
      if (!key.Is(Value::Kind::kText)) key = Text(Scalar(key));
    }
    if (style_.sort_keys) {
      std::sort(entries.begin(), entries.end(),
                [](const auto& a, const auto& b) { return a.first.AsString() < b.first.AsString(); });
    }
    WriteItems("{", entries, "}", level, [&](const auto& entry) {
      WriteString(entry.first.AsText());
      out_.Append(style_.key_separator);
      Write(entry.second, level + 1);
    });
  }

  template <typename Items, typename WriteItem>
  void WriteItems(const char* open, const Items& items, const char* close, int level, const WriteItem& write_item) {
    out_.Append(open);
    for (const auto& item : items) {
      if (&item != items.data()) out_.Append(style_.item_separator);
      BreakLine(level + 1);
      write_item(item);
    }
    if (!items.empty()) BreakLine(level);
    out_.Append(close);
  }

  void BreakLine(int level) {
    if (!style_.indent) return;
    out_.Append("\n");
    for (int i = 0; i < level; ++i) out_.Append(*style_.indent);
  }

  void WriteEscape(char32_t unit) {
    char escape[sizeof("\\uffff")];
    std::snprintf(escape, sizeof(escape), "\\u%04x", static_cast<uint16_t>(unit));
    out_.Append(escape);
  }

  void WriteString(const Text& text) {
    constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
    constexpr std::string_view kLetters = "\"\\bfnrt";
    out_.Append("\"");
    size_t written = 0;
    for (size_t end = 0; end < text.size();) {
      const size_t start = end;
      const char32_t character = NextCharacter(text.bytes(), end);
      if (character >= ' ' && character != '"' && character != '\\' && (character < 0x7F || !style_.ensure_ascii))
        continue;
      out_.Append(text.Part(written, start - written));
      written = end;
      if (const size_t named = kEscaped.find(text.bytes()[start]); named != std::string_view::npos) {
        out_.Append("\\").Append(kLetters.substr(named, 1));
      } else if (character > 0xFFFF) {
        WriteEscape(0xD800 + ((character - 0x10000) >> 10));
        WriteEscape(0xDC00 + (character & 0x3FF));
      } else {
        WriteEscape(character);
      }
    }
    out_.Append(text.Part(written)).Append("\"");
  }

  const JsonStyle& style_;
  Text out_;
};

}  // namespace

Value ParseJson(std::string_view json, Author author) {
  ValueBuilder builder(author);
  nlohmann::json::sax_parse(json, &builder);
  return builder.result();
}

Text ToJson(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.Write(value, 0);
  return writer.Take();
}

}  // namespace preheat::tasks
