#include "tests/fuzz/flat_tree.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>

#include "tests/fuzz/targets.h"

namespace preheat::fuzz {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::uoffset_t;
using reflection::BaseType;
using Kind = Item::Kind;

constexpr size_t kLongestByteList = 32;

size_t ScalarBytes(BaseType type) {
  if (type <= reflection::UByte) return 1;
  if (type <= reflection::UShort) return 2;
  return type <= reflection::UInt || type == reflection::Float ? 4 : 8;
}

bool IsList(const reflection::Field& field) { return field.type()->base_type() == reflection::Vector; }
bool IsUnion(const Item& item) { return item.field != nullptr && item.field->type()->base_type() == reflection::Union; }
bool IsScalar(const Item& item) { return item.kind == Kind::kInteger || item.kind == Kind::kReal; }
bool IsStruct(const Item& item) { return item.object != nullptr && item.object->is_struct(); }

// Returns the type of the field, or of its elements.
BaseType TypeOf(const reflection::Field& field) {
  return IsList(field) ? field.type()->element() : field.type()->base_type();
}

// The room that an element takes in its list.
size_t InlineBytes(const Item& item) {
  if (IsScalar(item)) return ScalarBytes(TypeOf(*item.field));
  return IsStruct(item) ? item.object->bytesize() : sizeof(uoffset_t);
}

// A scalar or a struct, as it is stored.
std::string Stored(const Item& item) {
  std::string bytes(InlineBytes(item), '\0');
  const auto narrow = static_cast<float>(item.real);
  const void* real = bytes.size() == sizeof(narrow) ? static_cast<const void*>(&narrow) : &item.real;
  if (IsScalar(item)) std::memcpy(bytes.data(), item.kind == Kind::kReal ? real : &item.integer, bytes.size());
  for (const Item& member : item.items) bytes.replace(member.field->offset(), InlineBytes(member), Stored(member));
  return bytes;
}

void Push(FlatBufferBuilder& builder, const std::string& bytes) {
  builder.PushBytes(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

uoffset_t WriteItem(FlatBufferBuilder& builder, const Item& item);

uoffset_t WriteList(FlatBufferBuilder& builder, const Item& list) {
  constexpr size_t kWidest = 16;
  std::string stored = list.text;
  std::vector<flatbuffers::Offset<void>> offsets;
  for (const Item& item : list.items) {
    if (IsScalar(item) || IsStruct(item)) {
      stored += Stored(item);
    } else {
      offsets.emplace_back(WriteItem(builder, item));
    }
  }
  if (!offsets.empty()) return builder.CreateVector(offsets).o;
  builder.StartVector(stored.size(), 1, list.text.empty() ? sizeof(int64_t) : kWidest);
  Push(builder, stored);
  return builder.EndVector(list.text.size() + list.items.size());
}

uoffset_t WriteTable(FlatBufferBuilder& builder, const Item& table) {
  std::vector<uoffset_t> offsets;
  for (const Item& item : table.items)
    offsets.push_back(item.present && !IsScalar(item) ? WriteItem(builder, item) : 0);
  const uoffset_t start = builder.StartTable();
  for (size_t i = 0; i < offsets.size(); ++i) {
    const Item& item = table.items[i];
    const flatbuffers::voffset_t place = item.field->offset();
    if (IsScalar(item) &&
        (item.integer != item.field->default_integer() || !(item.real == item.field->default_real()))) {
      builder.Align(InlineBytes(item));
      Push(builder, Stored(item));
      builder.TrackField(place, builder.GetSize());
    }
    if (offsets[i] == 0) continue;
    builder.AddOffset(place, flatbuffers::Offset<void>(offsets[i]));
    if (IsUnion(item)) builder.AddElement<uint8_t>(place - sizeof(place), static_cast<uint8_t>(item.integer));
  }
  return builder.EndTable(start);
}

uoffset_t WriteItem(FlatBufferBuilder& builder, const Item& item) {
  if (item.kind == Kind::kObject) return WriteTable(builder, item);
  return IsList(*item.field) && (item.kind == Kind::kList || TypeOf(*item.field) != reflection::String)
             ? WriteList(builder, item)
             : builder.CreateString(item.text).o;
}

// Items that may take each other's place, in the order of the schema, so that a seed gives the same choices each time.
using Groups = std::map<std::pair<const reflection::Field*, Kind>, std::vector<Item*>>;

void Collect(Item& item, Groups& groups) {
  if (item.field != nullptr) groups[{item.field, item.kind}].push_back(&item);
  if (!item.present) return;
  for (Item& inner : item.items) Collect(inner, groups);
}

void MutateInteger(Item& item, const std::vector<Item*>& peers, Dice& dice) {
  const int64_t old = item.integer;
  const size_t way = dice.Below(8);
  const auto bits = static_cast<uint64_t>(old);
  if (way < 3) {
    item.integer = dice.Integer();
  } else if (way < 5) {
    item.integer = static_cast<int64_t>(bits + (dice.OneIn(4) ? dice.Integer() : dice.Between(-2, 2)));
  } else if (way < 7) {
    item.integer = dice.Pick(peers)->integer;
  } else {
    const double real = dice.Real();  // Attributes keep them in integer words.
    dice.OneIn(2) ? static_cast<void>(item.integer = dice.Between(0, 40))
                  : static_cast<void>(std::memcpy(&item.integer, &real, sizeof(real)));
  }
  // A size must change in all the tensors that have it.
  if (!dice.OneIn(4)) return;
  for (Item* peer : peers) {
    if (peer->integer == old) peer->integer = item.integer;
  }
}

}  // namespace

Item& Item::operator[](std::string_view name) {
  for (Item& item : items) {
    if (item.field->name()->string_view() == name) return item;
  }
  std::abort();
}

class FlatFormat::Reader {
 public:
  Reader(const FlatFormat& format, std::string_view buffer) : format_(format), buffer_(buffer) {}

  size_t Follow(size_t at) const { return at + Number<uint32_t>(at); }

  void ReadTable(size_t at, Item& table) {
    const size_t vtable = at - Number<int32_t>(at);
    const auto place_of = [&](size_t slot) {
      return slot + 2 <= Number<uint16_t>(vtable) ? Number<uint16_t>(vtable + slot) : 0;
    };
    for (Item& item : table.items) {
      const size_t place = place_of(item.field->offset());
      if (place == 0) continue;
      if (IsUnion(item)) {
        const size_t member = place_of(item.field->offset() - 2);
        if (member == 0 || !format_.Choose(item, Number<uint8_t>(at + member)).present) continue;
      }
      ReadItem(at + place, item);
    }
  }

 private:
  template <typename T>
  T Number(size_t at) const {
    T number{};
    std::memcpy(&number, Part(at, sizeof(T)).data(), sizeof(T));
    return number;
  }

  std::string_view Part(size_t at, size_t bytes) const {
    if (at > buffer_.size() || bytes > buffer_.size() - at) throw std::out_of_range("an offset");
    return buffer_.substr(at, bytes);
  }

  void ReadItem(size_t at, Item& item) {
    if (++count_ > buffer_.size()) throw std::out_of_range("shared parts");
    item.present = true;
    const BaseType type = TypeOf(*item.field);
    if (item.kind == Kind::kInteger) {
      const bool is_signed = type == reflection::Byte || type == reflection::Short || type == reflection::Int;
      const size_t unused_bits = 64 - 8 * ScalarBytes(type);
      uint64_t bits = 0;
      std::memcpy(&bits, Part(at, ScalarBytes(type)).data(), ScalarBytes(type));
      item.integer = is_signed ? static_cast<int64_t>(bits << unused_bits) >> unused_bits : static_cast<int64_t>(bits);
    } else if (item.kind == Kind::kReal) {
      item.real = type == reflection::Float ? Number<float>(at) : Number<double>(at);
    } else if (item.kind == Kind::kObject) {
      format_.Become(item, item.object);
      if (!IsStruct(item)) return ReadTable(Follow(at), item);
      for (Item& member : item.items) ReadItem(at + member.field->offset(), member);
    } else {
      const size_t length = Number<uint32_t>(Follow(at));
      const size_t first = Follow(at) + sizeof(uoffset_t);
      if (type <= reflection::UByte && length > kLongestByteList) item.kind = Kind::kText;
      if (item.kind == Kind::kText) item.text = Part(first, length);
      for (size_t i = 0; i < length && item.kind == Kind::kList; ++i) {
        Item& element = item.items.emplace_back(format_.New(item.field, true));
        ReadItem(first + i * InlineBytes(element), element);
      }
    }
  }

  const FlatFormat& format_;
  std::string_view buffer_;
  size_t count_ = 0;
};

FlatFormat::FlatFormat(const std::string& schema) : bytes_(Contents(PREHEAT_SCHEMA_DIR "/" + schema + ".bfbs")) {}

// An object gets its fields from Become.
Item FlatFormat::New(const reflection::Field* field, bool is_element) const {
  Item item;
  item.field = field;
  const BaseType type = TypeOf(*field);
  if (IsList(*field) && !is_element) {
    item.kind = Kind::kList;
  } else if (type == reflection::String) {
    item.kind = Kind::kText;
  } else if (type == reflection::Obj || type == reflection::Union) {
    item.kind = Kind::kObject;
    if (type == reflection::Obj) item.object = schema().objects()->Get(field->type()->index());
  } else {
    item.kind = type >= reflection::Float ? Kind::kReal : Kind::kInteger;
    item.integer = field->default_integer();
    item.real = field->default_real();
  }
  item.present = is_element || IsScalar(item) || field->required();
  return item;
}

void FlatFormat::Become(Item& item, const reflection::Object* object) const {
  item.kind = Kind::kObject;
  item.object = object;
  item.present = true;
  item.items.clear();
  item.items.reserve(object->fields()->size());
  for (const reflection::Field* field : *object->fields()) {
    if (field->deprecated() || field->type()->base_type() == reflection::UType) continue;
    Item& inner = item.items.emplace_back(New(field, false));
    if (inner.present && inner.kind == Kind::kObject) Become(inner, inner.object);
  }
}

Item FlatFormat::NewElement(const Item& list) const {
  Item element = New(list.field, true);
  if (element.kind == Kind::kObject) Become(element, element.object);
  return element;
}

const reflection::Enum& FlatFormat::UnionOf(const Item& item) const {
  return *schema().enums()->Get(item.field->type()->index());
}

Item& FlatFormat::Choose(Item& item, int64_t member) const {
  const reflection::EnumVal* found = UnionOf(item).values()->LookupByKey(member);
  item.present = member != 0 && found != nullptr;
  item.integer = member;
  if (item.present) Become(item, schema().objects()->Get(found->union_type()->index()));
  return item;
}

Item& FlatFormat::Choose(Item& item, std::string_view member) const {
  for (const reflection::EnumVal* value : *UnionOf(item).values()) {
    if (value->name()->string_view() == member) return Choose(item, value->value());
  }
  std::abort();
}

std::optional<Item> FlatFormat::Read(std::string_view buffer, const char* root) const {
  Item table;
  Become(table, root != nullptr ? schema().objects()->LookupByKey(root) : schema().root_table());
  try {
    Reader reader(*this, buffer);
    reader.ReadTable(reader.Follow(0), table);
    return table;
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

std::string FlatFormat::Write(const Item& root, const char* identifier) const {
  FlatBufferBuilder builder;
  builder.Finish(flatbuffers::Offset<void>(WriteTable(builder, root)), identifier);
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

void FlatFormat::MutateList(Item& list, Dice& dice) const {
  std::vector<Item>& items = list.items;
  const auto at = items.begin() + static_cast<ptrdiff_t>(dice.Below(items.size()));
  const size_t way = items.empty() ? 0 : dice.Below(8);
  list.present = !dice.OneIn(32);
  if (way == 0) {
    items.insert(at, NewElement(list));
  } else if (way < 3) {
    items.insert(at, dice.OneIn(8) ? dice.Below(16) : 1, Item(dice.Pick(items)));
  } else if (way < 5) {
    items.erase(at);
  } else if (way < 7) {
    std::swap(*at, dice.Pick(items));
  } else {
    items.erase(at, items.end());
  }
}

void FlatFormat::MutateObject(Item& object, Dice& dice) const {
  if (IsUnion(object)) {
    // Members that share a table keep its contents.
    Item old = object;
    if (Choose(object, dice.Between(0, UnionOf(object).values()->size() - 1)).object == old.object)
      object.items = std::move(old.items);
  } else if (object.present && !IsList(*object.field)) {
    object.present = false;
  } else {
    Become(object, object.object);
  }
}

void FlatFormat::Mutate(Item& root, Item& donor, Dice& dice) const {
  Groups groups;
  Collect(root, groups);
  // Half of the time each field has the same chance, and else each item.
  std::vector<Groups::iterator> chances;
  const bool by_field = dice.OneIn(2);
  for (auto group = groups.begin(); group != groups.end(); ++group)
    chances.insert(chances.end(), by_field ? 1 : group->second.size(), group);
  const auto& [key, peers] = *dice.Pick(chances);
  Item& item = *dice.Pick(peers);

  if (!IsScalar(item) && dice.OneIn(2)) {
    Groups offered;
    Collect(donor, offered);
    item = Item(*dice.Pick(offered.count(key) != 0 ? offered[key] : peers));
  } else if (item.kind == Kind::kInteger) {
    MutateInteger(item, peers, dice);
  } else if (item.kind == Kind::kReal) {
    item.real = dice.Real();
  } else if (item.kind == Kind::kText) {
    item.present = true;
    MutateBytes(item.text);
  } else {
    item.kind == Kind::kList ? MutateList(item, dice) : MutateObject(item, dice);
  }
}

}  // namespace preheat::fuzz
