// The immutable values of JSON files and of chat templates.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tasks/common/text.h"

namespace preheat::tasks {

class Value;
using List = std::vector<Value>;
using Dict = std::vector<std::pair<Value, Value>>;  // In the order of insertion.

// Copying a Value shares its contents. Each As function refuses a value of another kind as a bad file.
class Value {
 public:
  enum class Kind : uint8_t { kUndefined, kNone, kBool, kInteger, kReal, kText, kList, kDict, kHandle };
  // Stands for something of the template's interpreter: a namespace or a macro.
  struct Handle {
    size_t index;
  };

  static constexpr int kMaxDepth = 64;  // Deeper lists and dicts are refused, so that recursion is safe.

  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Value(std::nullptr_t none) : data_(none) {}
  Value(bool boolean) : data_(boolean) {}
  Value(int64_t integer) : data_(integer) {}
  Value(double real) : data_(real) {}
  Value(Text text) : data_(std::make_shared<const Text>(std::move(text))) {}
  Value(const char* text) : Value(Text(text)) {}
  Value(List items);
  Value(Dict entries);
  Value(Handle handle) : data_(handle) {}
  // NOLINTEND(google-explicit-constructor)

  Kind kind() const { return static_cast<Kind>(data_.index()); }
  bool Is(Kind other) const { return kind() == other; }
  bool is_missing() const { return Is(Kind::kUndefined) || Is(Kind::kNone); }
  bool is_number() const { return Is(Kind::kBool) || Is(Kind::kInteger) || Is(Kind::kReal); }
  const char* KindName() const;
  // Measures the work of visiting all of it, in bytes.
  uint64_t weight() const;

  bool AsBool() const;
  int64_t AsInteger() const;  // A bool or a whole real counts as an integer,
  double AsReal() const;      // and an integer as a real.
  const Text& AsText() const;
  const std::string& AsString() const { return AsText().bytes(); }
  const List& AsList() const;
  const Dict& AsDict() const;
  size_t AsHandle() const;

  // Gives a dict's last entry with this key. Without one, or if this is no dict, the result is undefined.
  const Value& operator[](std::string_view key) const;

  // These read a field of a dict, and name it if it has the wrong kind. The default stands in for a missing field.
  bool Flag(std::string_view key, bool otherwise) const;
  int64_t Integer(std::string_view key, int64_t otherwise) const;
  double Real(std::string_view key, double otherwise) const;
  std::string String(std::string_view key, std::string_view otherwise) const;
  const std::string& String(std::string_view key) const;
  const List& Items(std::string_view key) const;

 private:
  template <typename Items>
  struct Container {
    Items items;
    uint64_t weight;
    int depth;
  };

  int depth() const;
  void Require(Kind wanted) const;

  std::variant<std::monostate, std::nullptr_t, bool, int64_t, double, std::shared_ptr<const Text>,
               std::shared_ptr<const Container<List>>, std::shared_ptr<const Container<Dict>>, Handle>
      data_;
};

}  // namespace preheat::tasks
