// A flatbuffer of any of the project's schemas as a tree that can be edited and written again.
#pragma once

#include <flatbuffers/reflection_generated.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/fuzz/dice.h"

namespace preheat::fuzz {

// A field's value, or an element of it.
struct Item {
  enum class Kind : uint8_t { kInteger, kReal, kText, kList, kObject };

  // Returns a field of a table or struct, which must exist.
  Item& operator[](std::string_view name);

  const reflection::Field* field = nullptr;  // Null for the root.
  Kind kind = Kind::kInteger;
  bool present = true;
  int64_t integer = 0;  // For a union, which member it is.
  double real = 0;
  std::string text;  // A string, or a long list of bytes.
  const reflection::Object* object = nullptr;
  std::vector<Item> items;  // A list's elements, or an object's fields.
};

class FlatFormat {
 public:
  // `schema` is the name of a file in schema/, without its ending.
  explicit FlatFormat(const std::string& schema);

  // Returns nothing if an offset leads outside the buffer. The root's table is the schema's, unless one is named.
  std::optional<Item> Read(std::string_view buffer, const char* root = nullptr) const;
  std::string Write(const Item& root, const char* identifier) const;

  // Makes an element of a list, with default contents.
  Item NewElement(const Item& list) const;
  // Makes a union the member of this name or number, with default contents.
  Item& Choose(Item& item, std::string_view member) const;
  Item& Choose(Item& item, int64_t member) const;

  // Makes one change, which may take a part from `donor`.
  void Mutate(Item& root, Item& donor, Dice& dice) const;

 private:
  class Reader;

  const reflection::Schema& schema() const { return *reflection::GetSchema(bytes_.data()); }
  const reflection::Enum& UnionOf(const Item& item) const;
  Item New(const reflection::Field* field, bool is_element) const;
  void Become(Item& item, const reflection::Object* object) const;
  void MutateList(Item& list, Dice& dice) const;
  void MutateObject(Item& object, Dice& dice) const;

  std::string bytes_;
};

// Applies libFuzzer's own mutation to some bytes.
void MutateBytes(std::string& bytes);

}  // namespace preheat::fuzz
