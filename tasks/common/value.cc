#include "tasks/common/value.h"

#include <algorithm>
#include <cmath>

#include "tasks/common/failure.h"

namespace preheat::tasks {
namespace {

constexpr uint64_t kScalarWeight = 16;
constexpr uint64_t kMaxWeight = uint64_t{1} << 48;  // A list that holds another twice can double it at no cost.
constexpr const char* kKindNames[] = {"missing",    "null",      "a boolean",
                                      "an integer", "a number",  "a string",
                                      "a list",     "an object", "a namespace or a macro"};

int Deeper(int depth) {
  if (depth >= Value::kMaxDepth) RefuseFile("lists and objects are nested more than ", Value::kMaxDepth, " deep");
  return depth + 1;
}

}  // namespace

Value::Value(List items) {
  uint64_t total = kScalarWeight;
  int deepest = 0;
  for (const Value& item : items) {
    total = std::min(total + item.weight(), kMaxWeight);
    deepest = std::max(deepest, item.depth());
  }
  data_ = std::make_shared<const Container<List>>(Container<List>{std::move(items), total, Deeper(deepest)});
}

Value::Value(Dict entries) {
  uint64_t total = kScalarWeight;
  int deepest = 0;
  for (const auto& [key, value] : entries) {
    total = std::min(total + key.weight() + value.weight(), kMaxWeight);
    deepest = std::max({deepest, key.depth(), value.depth()});
  }
  data_ = std::make_shared<const Container<Dict>>(Container<Dict>{std::move(entries), total, Deeper(deepest)});
}

const char* Value::KindName() const { return kKindNames[data_.index()]; }

uint64_t Value::weight() const {
  if (Is(Kind::kList)) return std::get<size_t(Kind::kList)>(data_)->weight;
  if (Is(Kind::kDict)) return std::get<size_t(Kind::kDict)>(data_)->weight;
  return kScalarWeight + (Is(Kind::kText) ? AsText().size() : 0);
}

int Value::depth() const {
  if (Is(Kind::kList)) return std::get<size_t(Kind::kList)>(data_)->depth;
  return Is(Kind::kDict) ? std::get<size_t(Kind::kDict)>(data_)->depth : 0;
}

void Value::Require(Kind wanted) const {
  if (!Is(wanted)) RefuseFile("expected ", kKindNames[static_cast<int>(wanted)], ", but it is ", KindName());
}

bool Value::AsBool() const {
  Require(Kind::kBool);
  return std::get<bool>(data_);
}

int64_t Value::AsInteger() const {
  if (Is(Kind::kBool)) return AsBool() ? 1 : 0;
  if (const double* real = std::get_if<double>(&data_); real != nullptr && std::abs(*real) < 0x1p53) {
    if (*real == std::trunc(*real)) return static_cast<int64_t>(*real);
  }
  Require(Kind::kInteger);
  return std::get<int64_t>(data_);
}

double Value::AsReal() const {
  if (Is(Kind::kBool) || Is(Kind::kInteger)) return static_cast<double>(AsInteger());
  Require(Kind::kReal);
  return std::get<double>(data_);
}

const Text& Value::AsText() const {
  Require(Kind::kText);
  return *std::get<size_t(Kind::kText)>(data_);
}

const List& Value::AsList() const {
  Require(Kind::kList);
  return std::get<size_t(Kind::kList)>(data_)->items;
}

const Dict& Value::AsDict() const {
  Require(Kind::kDict);
  return std::get<size_t(Kind::kDict)>(data_)->items;
}

size_t Value::AsHandle() const {
  Require(Kind::kHandle);
  return std::get<Handle>(data_).index;
}

const Value& Value::operator[](std::string_view key) const {
  static const Value kUndefined;
  if (!Is(Kind::kDict)) return kUndefined;
  const Dict& entries = AsDict();
  const auto found = std::find_if(entries.rbegin(), entries.rend(), [&](const auto& entry) {
    return entry.first.Is(Kind::kText) && entry.first.AsString() == key;
  });
  return found != entries.rend() ? found->second : kUndefined;
}

bool Value::Flag(std::string_view key, bool otherwise) const {
  const Value& field = (*this)[key];
  return field.is_missing() ? otherwise : At(key, [&] { return field.AsBool(); });
}

int64_t Value::Integer(std::string_view key, int64_t otherwise) const {
  const Value& field = (*this)[key];
  return field.is_missing() ? otherwise : At(key, [&] { return field.AsInteger(); });
}

double Value::Real(std::string_view key, double otherwise) const {
  const Value& field = (*this)[key];
  return field.is_missing() ? otherwise : At(key, [&] { return field.AsReal(); });
}

std::string Value::String(std::string_view key, std::string_view otherwise) const {
  return (*this)[key].is_missing() ? std::string(otherwise) : String(key);
}

const std::string& Value::String(std::string_view key) const {
  return *At(key, [&] { return &(*this)[key].AsString(); });
}

const List& Value::Items(std::string_view key) const {
  return *At(key, [&] { return &(*this)[key].AsList(); });
}

}  // namespace preheat::tasks
