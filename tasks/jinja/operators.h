// What Python's and Jinja's operators do with Values.
#pragma once

#include <string_view>

#include "tasks/common/value.h"

namespace preheat::tasks::jinja {

// Lists longer than this are refused, as by Jinja's sandbox.
inline constexpr int64_t kMaxItems = 100'000;

bool IsTruthy(const Value& value);
Text ToText(const Value& value);  // As str() does, but an undefined value gives nothing.
Text ToRepr(const Value& value);

bool Equal(const Value& left, const Value& right);
bool Less(const Value& left, const Value& right);
bool Contains(const Value& container, const Value& item);
// `name` is one of + - * / // % ** ~
Value Compute(std::string_view name, const Value& left, const Value& right);

// Gives a list of what a loop visits: a string's characters, or a dict's keys.
Value Iterate(const Value& value);
int64_t Length(const Value& value);
// A missing key or index gives an undefined value.
Value Index(const Value& object, const Value& key);
Value Slice(const Value& object, const Value& start, const Value& stop, const Value& step);
// Adds an entry, or replaces the one with that key.
void Put(Dict& dict, const Value& key, Value value);

}  // namespace preheat::tasks::jinja
