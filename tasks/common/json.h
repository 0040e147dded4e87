#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tasks/common/value.h"

namespace preheat::tasks {

// Parses JSON, whose strings get the given author. It refuses anything else as a bad file.
Value ParseJson(std::string_view json, Author author = Author::kTemplate);

// The arguments of Python's json.dumps.
struct JsonStyle {
  std::optional<std::string> indent;
  std::string item_separator = ", ";
  std::string key_separator = ": ";
  bool ensure_ascii = false;
  bool sort_keys = false;
};

// Writes JSON as Python does. The characters of strings keep their authors.
Text ToJson(const Value& value, const JsonStyle& style = {});

}  // namespace preheat::tasks
