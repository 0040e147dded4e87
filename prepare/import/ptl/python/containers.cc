// Lists, tuples and dicts. Their lengths and keys are known while preparing, whatever their items are. The exception is
// an open list, which has only a few operators.
#include <algorithm>
#include <cmath>

#include "prepare/import/eager/control.h"
#include "prepare/import/ptl/open_list.h"
#include "prepare/import/ptl/python/picking.h"
#include "prepare/import/ptl/python/python_call.h"

namespace preheat::ptl {
namespace {

Items& ChangeList(PythonCall& call) {
  return call.m.Change(call[0].Is(Kind::kList) ? call[0] : call.m.Reject(call[0], "a list"));
}

Items& ChangeDict(PythonCall& call) {
  return call.m.Change(call[0].Is(Kind::kDict) ? call[0] : call.m.Reject(call[0], "a dict"));
}

Item Length(PythonCall& call) {
  if (const std::optional<OpenList> list = OpenList::Of(call[0])) return list->Length(call.m);
  return Item::Int(static_cast<int64_t>(call.m.Read(call[0]).size() / (call[0].Is(Kind::kDict) ? 2 : 1)));
}

Item GetItem(PythonCall& call) {
  if (const std::optional<OpenList> list = OpenList::Of(call[0])) return list->At(call.m, call[1]);
  if (call[1].Is(Kind::kComputed)) return Pick(call.m, call.Sequence(0), {call[1].value})[0];
  const Items& items = call.m.Read(call[0].is_sequence() ? call[0] : call.m.Reject(call[0], "a list"));
  const size_t at = Position(call.m, call.Int(1), items.size());
  return call.m.ok() ? items[at] : Item();
}

Item SetItem(PythonCall& call) {
  Items& items = ChangeList(call);
  const size_t at = Position(call.m, call.Int(1), items.size());
  if (call.m.ok()) items[at] = call[2];
  return call[0];
}

Item Append(PythonCall& call) {
  if (const std::optional<OpenList> list = OpenList::Of(call[0]); list && !call.m.IsFrozen(*call[0].box)) {
    const Contents longer = list->Appended(call.m, call[1]).AsContents(call[0].box->poison);
    call.m.heap.Edit(*call[0].box) = longer;
  } else {
    ChangeList(call).push_back(call[1]);
  }
  return call[0];
}

Item Extend(PythonCall& call) {
  const Items more = call.Sequence(1);
  call.m.heap.Spend(more.size() * sizeof(Item));
  Items& items = ChangeList(call);
  items.insert(items.end(), more.begin(), more.end());
  return call[0];
}

Item Insert(PythonCall& call) {
  const auto size = static_cast<int64_t>(call.Sequence(0).size());
  const int64_t index = call.Int(1);
  Items& items = ChangeList(call);
  if (call.m.ok())
    items.insert(items.begin() + std::clamp<int64_t>(index < 0 ? index + size : index, 0, size), call[2]);
  return {};
}

Item EraseAt(PythonCall& call, int64_t index) {
  const size_t at = Position(call.m, index, call.Sequence(0).size());
  Items& items = ChangeList(call);
  if (!call.m.ok()) return {};
  const Item item = items[at];
  items.erase(items.begin() + static_cast<ptrdiff_t>(at));
  return item;
}

Item Pop(PythonCall& call) { return EraseAt(call, call.IntOr(1, -1)); }

Item Clear(PythonCall& call) {
  (call[0].Is(Kind::kDict) ? ChangeDict(call) : ChangeList(call)).clear();
  return {};
}

Item Reverse(PythonCall& call) {
  call.Sequence(0);
  Items& items = ChangeList(call);
  std::reverse(items.begin(), items.end());
  return {};
}

Item Copy(PythonCall& call) {
  return call[0].Is(Kind::kDict) ? call.m.heap.New(Kind::kDict, call.Dict(0)) : call.NewList(call.Sequence(0));
}

Item Join(PythonCall& call) {
  Items items = call.Sequence(0);
  const Items& more = call.Sequence(1);
  items.insert(items.end(), more.begin(), more.end());
  return call.NewList(std::move(items));
}

template <size_t kList>
Item Repeat(PythonCall& call) {
  const Items& once = call.Sequence(kList);
  Items items;
  for (int64_t left = call.Int(1 - kList); left > 0 && !once.empty() && call.m.Step(); --left) {
    call.m.heap.Spend(once.size() * sizeof(Item));
    items.insert(items.end(), once.begin(), once.end());
  }
  return call.NewList(std::move(items));
}

Item RepeatInPlace(PythonCall& call) {
  const Item repeated = Repeat<0>(call);
  ChangeList(call) = repeated.box->items;
  return call[0];
}

Item SliceList(PythonCall& call) {
  const Items& items = call.Sequence(0);
  Items part;
  for (const size_t at : SlicePositions(call, items.size())) part.push_back(items[at]);
  return call.NewList(std::move(part));
}

Item Contains(PythonCall& call) {
  Item any = Item::Bool(false);
  for (const Item& item : call.Sequence(0)) {
    if (call.m.Step()) any = Arithmetic(call.m, BinaryOp::kOr, any, Equal(call.m, item, call[1]));
  }
  return any;
}

Item Count(PythonCall& call) {
  Item count = Item::Int(0);
  for (const Item& item : call.Sequence(0)) {
    if (call.m.Step()) count = Arithmetic(call.m, BinaryOp::kAdd, count, Equal(call.m, item, call[1]));
  }
  return count;
}

Item IndexOf(PythonCall& call) {
  const Items& items = call.Sequence(0);
  for (size_t i = 0; i < items.size() && call.m.Step(); ++i) {
    const Item equal = Equal(call.m, items[i], call[1]);
    if (!equal.Is(Kind::kBool)) return call.m.Reject(equal, "items that are known while preparing");
    if (equal.integer != 0) return Item::Int(static_cast<int64_t>(i));
  }
  return call.m.Fail(BadArgument("the item is not in the list"));
}

Item Remove(PythonCall& call) { return EraseAt(call, IndexOf(call).integer); }

Item Sorted(PythonCall& call) {
  constexpr size_t kComparisonsPerItem = 32;
  Items items = call.Sequence(0);
  for (const Item& item : items) {
    const bool is_ordered = item.Is(Kind::kString) || (item.is_known_number() && !std::isnan(item.AsReal()));
    if (!is_ordered || item.kind != items[0].kind) {
      return call.NewList(SortAtRunTime(call.m, items, call.IntOr(1, 0) != 0));
    }
    call.m.heap.Spend(kComparisonsPerItem * (item.Is(Kind::kString) ? 1 + item.text->size() : 1));
  }
  if (!call.m.Step()) return {};
  std::sort(items.begin(), items.end(), [](const Item& x, const Item& y) {
    return x.Is(Kind::kString) ? *x.text < *y.text : x.Is(Kind::kReal) ? x.real < y.real : x.integer < y.integer;
  });
  if (call.IntOr(1, 0) != 0) std::reverse(items.begin(), items.end());
  return call.NewList(std::move(items));
}

Item Sort(PythonCall& call) {
  const Item sorted = Sorted(call);
  if (call.m.ok()) ChangeList(call) = sorted.box->items;
  return {};
}

Item Range(PythonCall& call) {
  Items items;
  for (int64_t i = 0; i < call.Int(0) && call.m.Step(); ++i) items.push_back(Item::Int(i));
  return call.NewList(std::move(items));
}

// Returns the position of the key's value among a dict's entries, or 0 if the key is absent.
size_t FindValue(Machine& m, const Items& entries, const Item& key) {
  if (!key.is_known_number() && !key.Is(Kind::kString) && !key.Is(Kind::kTensor)) {
    m.Reject(key, "a key that is known while preparing");
  }
  size_t at = 1;
  while (at < entries.size() && !entries[at - 1].IsIdentical(key)) at += 2;
  m.heap.Spend(at * (key.Is(Kind::kString) ? 1 + key.text->size() / 32 : 1));
  return at < entries.size() ? at : 0;
}

size_t FindArgument(PythonCall& call) {
  return FindValue(call.m, call.m.Read(call[0].Is(Kind::kDict) ? call[0] : call.m.Reject(call[0], "a dict")), call[1]);
}

Item MissingKey(PythonCall& call) {
  return call.m.Fail(
      BadArgument("the dict lacks the key {}", call[1].Is(Kind::kString) ? Quote(*call[1].text) : "given"));
}

// Returns a dict's keys (side 0) or values (side 1).
Items SideOf(PythonCall& call, size_t side) {
  const Items& entries = call.Dict(0);
  Items column;
  for (size_t i = side; i < entries.size(); i += 2) column.push_back(entries[i]);
  return column;
}

// A key that depends on data, as its position among a dict's keys. One that is absent comes after the last.
struct ComputedKey {
  explicit ComputedKey(PythonCall& call)
      : values(SideOf(call, 1)),
        position(FindAtRunTime(call.m, SideOf(call, 0), call[1].value)),
        is_present(Binary(call.m.b, BinaryOp::kLess, position, call.m.b.Integer(static_cast<int64_t>(values.size())))) {
  }

  Items values;
  Value* position;
  Value* is_present;
};

Item HasKey(PythonCall& call) {
  return call[1].Is(Kind::kComputed) ? call.m.Number(ComputedKey(call).is_present)
                                     : Item::Bool(FindArgument(call) != 0);
}

Item Get(PythonCall& call) {
  if (call[1].Is(Kind::kComputed)) {
    ComputedKey key(call);
    key.values.push_back(call[2]);
    return Pick(call.m, key.values, {key.position})[0];
  }
  const size_t at = FindArgument(call);
  return at != 0 ? call[0].box->items[at] : call[2];
}

Item LookUp(PythonCall& call) {
  if (call[1].Is(Kind::kComputed)) {
    const ComputedKey key(call);
    return Pick(call.m, key.values, {Require(call.m.b, key.position, key.is_present, "the dict lacks the key")})[0];
  }
  const size_t at = FindArgument(call);
  return at != 0 ? call[0].box->items[at] : MissingKey(call);
}

Item Put(PythonCall& call) {
  PutEntry(call.m, ChangeDict(call), call[1], call[2]);
  return {};
}

Item SetDefault(PythonCall& call) {
  if (FindArgument(call) == 0) Put(call);
  return Get(call);
}

Item PopKey(PythonCall& call) {
  const size_t at = FindArgument(call);
  if (at == 0) return call.size() > 2 ? call[2] : MissingKey(call);
  const Item value = call.Dict(0).empty() ? Item() : call[0].box->items[at];
  Items& entries = ChangeDict(call);
  const auto key = entries.begin() + static_cast<ptrdiff_t>(at - 1);
  entries.erase(key, key + 2);
  return value;
}

Item Update(PythonCall& call) {
  const Items more = call.Dict(1);
  for (size_t i = 0; i < more.size() && call.m.Step(); i += 2) PutEntry(call.m, ChangeDict(call), more[i], more[i + 1]);
  return {};
}

template <size_t kSide>
Item Column(PythonCall& call) {
  return call.NewList(SideOf(call, kSide));
}

Item Pairs(PythonCall& call) {
  const Items& entries = call.Dict(0);
  Items pairs;
  for (size_t i = 0; i < entries.size(); i += 2)
    pairs.push_back(call.m.heap.New(Kind::kTuple, {entries[i], entries[i + 1]}));
  return call.NewList(std::move(pairs));
}

Item DictOfPairs(PythonCall& call) {
  Items entries;
  for (const Item& pair : call.size() > 0 ? call.Sequence(0) : Items()) {
    if (!pair.is_sequence() || call.m.Read(pair).size() != 2) return call.m.Reject(pair, "a key and a value");
    if (call.m.Step()) PutEntry(call.m, entries, pair.box->items[0], pair.box->items[1]);
  }
  return call.m.heap.New(Kind::kDict, std::move(entries));
}

// Indexes a ModuleList or a ModuleDict.
Item Submodule(PythonCall& call) {
  const Item owner = call[0];
  if (!owner.Is(Kind::kObject) || owner.box->keys == nullptr) return call.m.Reject(owner, "a container of modules");
  const std::string name = call[1].Is(Kind::kString) ? std::string(call.Text(1)) : ToString(call.Int(1));
  const Items& keys = owner.box->keys->items;
  call.m.heap.Spend(keys.size() * (1 + name.size()));
  for (size_t i = 0; i < std::min(keys.size(), call.m.Read(owner).size()); ++i) {
    if (*keys[i].text == name) return owner.box->items[i];
  }
  return call.m.Fail(BadArgument("{} has no submodule {}", Describe(owner), Quote(name)));
}

constexpr char kKeys[] = "str int bool float complex Tensor";
constexpr char kDicts[] = "Dict_str Dict_int Dict_bool Dict_float Dict_Tensor";
constexpr char kScalars[] = "int float bool str";
constexpr char kSortable[] = "int float bool str Tensor any";

constexpr PythonOperator kOperators[] = {
    {"aten::Delete", "t", 2, Pop, Flow::kNothing, true, 0},
    {"aten::Delete", kDicts, 2, PopKey, Flow::kNothing, true, 0},
    {"aten::Size", "-", 1, Copy},
    {"aten::__contains__", "int_list float_list str_list", 2, Contains},
    {"aten::__contains__", kKeys, 2, HasKey},
    {"aten::__getitem__", "t", 2, GetItem, Flow::kPart},
    {"aten::__getitem__", kDicts, 2, LookUp, Flow::kPart},
    {"aten::_set_item", "t", 3, SetItem, Flow::kSelf, true},
    {"aten::_set_item", kKeys, 3, Put, Flow::kNothing, true, 0},
    {"aten::add", "t", 2, Join, Flow::kParts},
    {"aten::add_", "t", 2, Extend, Flow::kSelf, true},
    {"aten::append", "t", 2, Append, Flow::kSelf, true},
    {"aten::clear", "t str int bool float Tensor", 1, Clear, Flow::kNothing, true, 0},
    {"aten::copy", "t Dict_str Dict_int Dict_bool Dict_float Dict_Tensor", 1, Copy, Flow::kParts},
    {"aten::count", kScalars, 2, Count},
    {"aten::dict", "-", 0, DictOfPairs},
    {"aten::dict", kKeys, 1, DictOfPairs, Flow::kParts},
    {"aten::dict", kDicts, 1, Copy, Flow::kParts},
    {"aten::extend", "t", 2, Extend, Flow::kNothing, true, 0},
    {"aten::get", kKeys, 2, Get, Flow::kPart},
    {"aten::get", "default_str default_int default_bool default_float default_Tensor", 3, Get, Flow::kPart},
    {"aten::index", "list_int list_float list_bool list_str", 2, IndexOf},
    {"aten::insert", "t", 3, Insert, Flow::kNothing, true, 0},
    {"aten::items", kKeys, 1, Pairs, Flow::kParts},
    {"aten::keys", kKeys, 1, Column<0>, Flow::kParts},
    {"aten::len", "t any Dict_str Dict_int Dict_bool Dict_float Dict_Tensor", 1, Length},
    {"aten::list", "t", 1, Copy, Flow::kParts},
    {"aten::mul", "left_t", 2, Repeat<0>, Flow::kParts},
    {"aten::mul", "right_", 2, Repeat<1>, Flow::kParts},
    {"aten::mul_", "t", 2, RepeatInPlace, Flow::kSelf, true},
    {"aten::pop", "t", 2, Pop, Flow::kPart, true},
    {"aten::pop", kDicts, 2, PopKey, Flow::kPart, true},
    {"aten::pop", "Dict_default_str Dict_default_int Dict_default_bool Dict_default_float", 3, PopKey, Flow::kPart,
     true},
    {"aten::remove", kScalars, 2, Remove, Flow::kNothing, true, 0},
    {"aten::reverse", "t", 1, Reverse, Flow::kNothing, true, 0},
    {"aten::select", "t", 2, GetItem, Flow::kPart},
    {"aten::setdefault", kKeys, 3, SetDefault, Flow::kPart, true},
    {"aten::slice", "t", 4, SliceList, Flow::kParts},
    {"aten::sort", kSortable, 2, Sort, Flow::kNothing, true, 0},
    {"aten::sorted", kSortable, 1, Sorted, Flow::kParts},
    {"aten::update", kKeys, 2, Update, Flow::kNothing, true, 0},
    {"aten::values", kKeys, 1, Column<1>, Flow::kParts},
    {"prim::ModuleContainerIndex", "list dict", 2, Submodule, Flow::kPart},
    {"prim::TupleIndex", "-", 2, GetItem, Flow::kPart},
    {"prim::rangelist", "-", 1, Range},
};

}  // namespace

void PutEntry(Machine& m, Items& entries, const Item& key, const Item& value) {
  if (const size_t at = FindValue(m, entries, key); at != 0) {
    entries[at] = value;
  } else {
    entries.insert(entries.end(), {key, value});
  }
}

PythonOperators ContainerOperators() { return kOperators; }

}  // namespace preheat::ptl
