// A JSON document as a tree. Asking for what is not there gives null, so a reader checks only the values that it ends
// on.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "support/error.h"

namespace preheat::pt2 {

struct Json {
  enum class Kind : uint8_t { kNull, kBool, kInteger, kReal, kString, kArray, kObject };

  bool Is(Kind other) const { return kind == other; }
  explicit operator bool() const { return kind != Kind::kNull; }

  // These return a field of an object, and an item of an array or object.
  const Json& operator[](std::string_view wanted) const;
  const Json& at(size_t i) const;

  std::string_view key() const { return name != nullptr ? *name : std::string_view(); }
  std::string_view text() const { return kind == Kind::kString ? *string : std::string_view(); }
  std::optional<int64_t> Integer() const { return kind == Kind::kInteger ? std::optional(integer) : std::nullopt; }
  bool IsTrue() const { return kind == Kind::kBool && integer != 0; }

  Kind kind = Kind::kNull;
  const std::string* name = nullptr;  // Only a member of an object has a name.
  union {
    int64_t integer = 0;
    double real;
    const std::string* string;
  };
  std::vector<Json> items;
};

// Owns a tree and its strings.
class JsonDocument {
 public:
  JsonDocument() = default;
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;

  // Leaves out the `metadata` of each node of a graph, which holds stack traces and is most of a file.
  Error Parse(std::string_view text);
  const Json& root() const { return top_.at(0); }

 private:
  Json top_;
  std::unordered_set<std::string> strings_;
};

}  // namespace preheat::pt2
