#include "prepare/import/ptl/python/picking.h"

#include <algorithm>

#include "kernels/portable/sort.h"
#include "prepare/import/operators/movement.h"
#include "prepare/import/ptl/computed_text.h"

namespace preheat::ptl {
namespace {

constexpr int kMaxDepth = 8;

Value* Refuse(Machine& m) {
  return m.b.Fail(Unsupported("data can choose only among numbers, known strings, tensors or tuples of one type"));
}

bool AreAll(const Items& items, Kind kind) {
  return std::all_of(items.begin(), items.end(), [&](const Item& item) { return item.Is(kind); });
}

Value* IntegerRow(Machine& m, const std::vector<int64_t>& numbers) {
  const int64_t count[] = {static_cast<int64_t>(numbers.size())};
  m.heap.Spend(numbers.size() * sizeof(int64_t));
  return m.b.graph().AddLiteral(TensorType::Of(DType::kI64, count), numbers.data());
}

// Stacks one or more numbers or tensors.
Value* Stack(Machine& m, const Items& items) {
  const bool are_tensors = items[0].Is(Kind::kTensor);
  Values rows;
  for (const Item& item : items) {
    const bool fits = are_tensors ? item.Is(Kind::kTensor) && !m.tensors.ViewOf(item).quantization : item.is_number();
    if (!fits || !m.Step()) return Refuse(m);
    Value* row = are_tensors ? m.tensors.Read(m.tensors.ViewOf(item)) : m.Scalar(item);
    rows.push_back(Unsqueeze(m.b, row, 0));
    if (!row->type.is_static() || row->type.dtype != rows[0]->type.dtype ||
        !SameShape(rows.back()->type.shape(), rows[0]->type.shape())) {
      return Refuse(m);
    }
  }
  return Concat(m.b, rows, 0);
}

// Returns one list for each field of the tuples.
std::vector<Items> Fields(Machine& m, const Items& tuples, int depth) {
  std::vector<Items> fields(m.Read(tuples[0]).size());
  for (const Item& tuple : tuples) {
    m.heap.Spend(fields.size() * sizeof(Item));
    if (m.Read(tuple).size() != fields.size() || depth == kMaxDepth) Refuse(m);
    if (!m.Step()) return {};
    for (size_t i = 0; i < fields.size(); ++i) fields[i].push_back(tuple.box->items[i]);
  }
  return fields;
}

Value* RowAt(Builder& b, Value* table, Value* position) { return Bounded(Select(b, table, 0, Dim::Of(position))); }

// The strings are padded to the longest.
Items PickStrings(Machine& m, const Items& strings, const Values& positions) {
  std::vector<int64_t> lengths;
  for (const Item& text : strings) lengths.push_back(static_cast<int64_t>(text.text->size()));
  const auto count = static_cast<int64_t>(strings.size());
  const int64_t width = *std::max_element(lengths.begin(), lengths.end());
  m.heap.Spend(std::min<int64_t>(SaturatingMultiply(count, width), INT32_MAX));
  if (!m.Step()) return {};
  std::string bytes;
  for (const Item& text : strings) bytes.append(*text.text).append(width - text.text->size(), '\0');
  Value* table = Reshape(m.b, BytesOf(m, bytes), {count, width});
  Value* all_lengths = IntegerRow(m, lengths);
  Items picked;
  for (Value* position : positions) {
    Dim length = Dim::Of(RowAt(m.b, all_lengths, position));
    length.estimate = width;
    picked.push_back(Item::ComputedString(Slice(m.b, RowAt(m.b, table, position), 0, 0, length)));
  }
  return picked;
}

// NOLINTBEGIN(misc-no-recursion): Fields limits the depth.
Items PickAtDepth(Machine& m, const Items& items, const Values& positions, int depth) {
  if (AreAll(items, Kind::kString)) return PickStrings(m, items, positions);
  Items picked;
  if (AreAll(items, Kind::kTuple)) {
    std::vector<Items> fields = Fields(m, items, depth);
    for (Items& field : fields) field = PickAtDepth(m, field, positions, depth + 1);
    for (size_t i = 0; i < positions.size() && m.Step(); ++i) {
      Items parts;
      for (const Items& field : fields) parts.push_back(field[i]);
      picked.emplace_back(m.heap.New(Kind::kTuple, std::move(parts))).box->keys = items[0].box->keys;
    }
    return picked;
  }
  Value* table = Stack(m, items);
  for (size_t i = 0; i < positions.size() && m.Step(); ++i) {
    Value* row = RowAt(m.b, table, positions[i]);
    picked.push_back(items[0].is_number() ? m.Number(row) : m.tensors.New(row));
    if (items[0].is_number()) continue;
    for (const Item& item : items) m.tensors.MayAlias(picked.back(), m.tensors.ViewOf(item));
  }
  return picked;
}

// Returns a row of numbers that sort as the items do.
Value* KeysOf(Machine& m, const Items& items) {
  if (!AreAll(items, Kind::kString)) return Reshape(m.b, Stack(m, items), {static_cast<int64_t>(items.size())});
  std::vector<std::string_view> texts;
  for (const Item& item : items) m.heap.Spend(texts.emplace_back(*item.text).size() * 32);
  if (!m.Step()) return Refuse(m);
  std::sort(texts.begin(), texts.end());
  std::vector<int64_t> ranks;
  for (const Item& item : items)
    ranks.push_back(std::lower_bound(texts.begin(), texts.end(), *item.text) - texts.begin());
  return IntegerRow(m, ranks);
}

// Sorts `order` stably by the items that it points to. Tuples are sorted by each field, from the last to the first.
Value* Reordered(Machine& m, const Items& items, Value* order, bool descending, int depth) {
  if (AreAll(items, Kind::kTuple)) {
    const std::vector<Items> fields = Fields(m, items, depth);
    for (size_t i = fields.size(); i-- > 0;) order = Reordered(m, fields[i], order, descending, depth + 1);
    return order;
  }
  Value* keys = Take(m.b, KeysOf(m, items), 0, order);
  return Take(m.b, order, 0, m.b.AddAll(kSort, {keys}, SortAttributes{0, descending ? 1 : 0, -1})[1]);
}
// NOLINTEND(misc-no-recursion)

}  // namespace

Items Pick(Machine& m, const Items& items, const Values& positions) {
  if (items.empty()) m.Fail(BadArgument("it takes an item from an empty list"));
  Items picked = m.ok() ? PickAtDepth(m, items, positions, 0) : Items();
  picked.resize(positions.size());
  return picked;
}

Items SortAtRunTime(Machine& m, const Items& items, bool descending) {
  if (items.size() < 2) return items;
  const auto count = static_cast<int64_t>(items.size());
  Value* order = Reordered(m, items, Iota(m.b, 0, count), descending, 0);
  Values positions;
  for (int64_t i = 0; i < count && m.Step(); ++i) positions.push_back(Select(m.b, order, 0, i));
  return Pick(m, items, positions);
}

Value* FindAtRunTime(Machine& m, const Items& integers, Value* number) {
  if (!AreAll(integers, Kind::kInt)) return m.b.Fail(Unsupported("a key that depends on data must be an int"));
  std::vector<int64_t> keys;
  for (const Item& key : integers) keys.push_back(key.integer);
  return TensorFrom(m, "argmax(constant_pad_nd(to(keys == key, int32), [0, 1], 1))",
                    {{"keys", Datum::Tensor(IntegerRow(m, keys))}, {"key", Datum::Number(number)}});
}

}  // namespace preheat::ptl
