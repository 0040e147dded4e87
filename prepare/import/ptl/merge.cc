#include "prepare/import/ptl/merge.h"

#include <algorithm>

#include "prepare/import/ptl/computed_text.h"
#include "prepare/import/ptl/open_list.h"

namespace preheat::ptl {
namespace {

constexpr int kMaxDepth = 32;
constexpr char kUnknownLength[] = "a list or a dict whose length is not known";

// Runs `work` with the builder at the end of another region.
template <typename Work>
auto Within(Builder& b, Region& region, const Work& work) {
  Region& home = b.region();
  b.AppendTo(region);
  auto result = work();
  b.AppendTo(home);
  return result;
}

Value* ZerosLike(Builder& b, const TensorType& type) {
  return Broadcast(b, b.Integer(0, type.dtype), Dims(type.shape().begin(), type.shape().end()));
}

}  // namespace

const Contents& Merger::ContentsOn(int side, const Box& box) const {
  const auto found = sides_[side]->changes.find(box.serial);
  return found != sides_[side]->changes.end() ? found->second.contents : box;
}

Item Merger::Poison(const std::string& reason) {
  widened_ = true;
  return m_.heap.NewText(Kind::kPoison, "a branch or a loop that depends on data leaves " + reason);
}

// Merges two graph values, where null stands for one that is never read. Returns null if no type can hold both.
Value* Merger::MergeValues(Value* x, Value* y) {
  if (x == nullptr) x = Within(m_.b, *sides_[0]->region, [&] { return ZerosLike(m_.b, y->type); });
  if (y == nullptr) y = Within(m_.b, *sides_[1]->region, [&] { return ZerosLike(m_.b, x->type); });
  if (x->type.dtype != y->type.dtype || x->type.rank != y->type.rank) return nullptr;
  TensorType type = TensorType::Of(x->type.dtype, x->type.shape());
  for (int axis = 0; axis < type.rank; ++axis) type.sizes[axis] = std::max(type.sizes[axis], y->type.sizes[axis]);
  if (!x->type.is_static() || !y->type.is_static() || !SameShape(x->type.shape(), y->type.shape())) {
    type.dynamism = Dynamism::kBounded;
  }
  return type.IsValid() ? combine_(x, y, type) : nullptr;
}

// Merges the rows of two strings or open lists.
Value* Merger::MergeRows(Value* x, Value* y) {
  if (x->type.dtype != y->type.dtype) return nullptr;
  const int64_t longest[] = {std::max({x->type.sizes[0], y->type.sizes[0], lets_rows_grow_ ? kMaxLength : 0})};
  TensorType type = TensorType::Of(x->type.dtype, longest);
  const auto fills = [&](const Value* row) { return row->type.is_static() && row->type.sizes[0] == longest[0]; };
  if (!fills(x) || !fills(y)) type.dynamism = Dynamism::kBounded;
  return combine_(x, y, type);
}

// Merges lists of which one is open or longer than the other. Returns nullopt if no open list can hold both.
std::optional<Contents> Merger::MergeAsOpenList(const Contents& x, const Contents& y) {
  std::optional<OpenList> lists[2];
  for (const int side : {0, 1}) {
    const Contents& contents = side == 0 ? x : y;
    lists[side] = OpenList::Of(contents);
    if (lists[side]) continue;
    if (contents.poison != nullptr) return std::nullopt;
    if (contents.items.empty() || contents.items[0].Is(Kind::kUnset)) continue;
    // The tensors among the items must be read as that side has left them.
    m_.heap.Record();
    m_.heap.Redo(sides_[side]->changes);
    lists[side] = Within(m_.b, *sides_[side]->region, [&] { return OpenList::OfItems(m_, contents.items); });
    m_.heap.Undo();
    if (!lists[side]) return std::nullopt;
  }
  if (!lists[0] && !lists[1]) return std::nullopt;
  for (const int side : {0, 1}) {
    if (!lists[side]) lists[side] = lists[1 - side]->Emptied(m_.b);
  }
  Value* row = lists[0]->form == lists[1]->form ? MergeRows(lists[0]->row, lists[1]->row) : nullptr;
  if (row == nullptr) return std::nullopt;
  return OpenList{lists[0]->form, row}.AsContents(x.poison != nullptr ? x.poison : Poison(kUnknownLength).text);
}

Item Merger::MergeTensors(const Item& x, const Item& y) {
  const View* views[2] = {};
  Value* values[2] = {};
  for (const int side : {0, 1}) {
    const Item& item = side == 0 ? x : y;
    if (item.Is(Kind::kUnset)) continue;
    const Contents& tensor = ContentsOn(side, *item.box);
    if (tensor.poison != nullptr || !tensor.items[0].Is(Kind::kView)) return Poison("a tensor that cannot be used");
    views[side] = tensor.items[0].view;
    const Contents& storage = ContentsOn(side, *views[side]->storage);
    if (storage.poison != nullptr) return Poison("a tensor that cannot be used: " + *storage.poison);
    values[side] = Within(m_.b, *sides_[side]->region, [&] { return m_.tensors.Read(*views[side], storage); });
  }
  Value* value = MergeValues(values[0], values[1]);
  if (value == nullptr) {
    const auto type = [&](int side) { return values[values[side] != nullptr ? side : 1 - side]->type; };
    return Poison(Format("either a tensor of {} or one of {}", type(0), type(1)));
  }
  std::optional<Quantization> quantization = views[views[0] != nullptr ? 0 : 1]->quantization;
  const std::optional<Quantization>& other = views[views[1] != nullptr ? 1 : 0]->quantization;
  if (quantization.has_value() != other.has_value() ||
      (other && (other->type != quantization->type || other->axis != quantization->axis))) {
    return Poison("a tensor that is quantized in either of two ways");
  }
  for (const auto part : {&Quantization::scale, &Quantization::zero_point}) {
    if (!quantization ||
        ((*quantization).*part == (*other).*part && (*other).*part != nullptr && ((*other).*part)->constant))
      continue;
    Value* first = views[0] != nullptr ? (*quantization).*part : nullptr;
    Value* second = views[1] != nullptr ? (*other).*part : nullptr;
    if (first == nullptr && second == nullptr) continue;
    (*quantization).*part = MergeValues(first, second);
    if ((*quantization).*part == nullptr) return Poison("a tensor that is quantized in either of two ways");
  }
  const Item tensor = m_.tensors.New(value, quantization);
  for (const View* view : views) {
    if (view != nullptr) m_.tensors.MayAlias(tensor, *view);
  }
  tensor.box->requires_grad = (x.has_box() && x.box->requires_grad) || (y.has_box() && y.box->requires_grad);
  return tensor;
}

Contents Merger::MergeContents(const Contents& x, const Contents& y) {
  if (OpenList::Of(x) || OpenList::Of(y) || x.items.size() != y.items.size()) {
    if (std::optional<Contents> list = MergeAsOpenList(x, y)) return std::move(*list);
  }
  if (x.poison != nullptr || y.poison != nullptr) {
    widened_ = widened_ || x.poison == nullptr || OpenList::Of(x);
    return {{}, x.poison != nullptr ? x.poison : y.poison};
  }
  if (x.items.size() != y.items.size()) return {{}, Poison(kUnknownLength).text};
  Contents merged;
  for (size_t i = 0; i < x.items.size(); ++i) merged.items.push_back(Merge(x.items[i], y.items[i]));
  return merged;
}

Item Merger::MergeContainers(const Item& x, const Item& y) {
  const Item& known = x.Is(Kind::kUnset) ? y : x;
  if (x.kind == y.kind && x.Is(Kind::kObject) && *x.box->class_name != *y.box->class_name) {
    return Poison(Format("either {} or {}", Describe(x), Describe(y)));
  }
  const Contents unset{Items(ContentsOn(x.Is(Kind::kUnset) ? 1 : 0, *known.box).items.size())};
  const Item result = m_.heap.New(known.kind);
  result.box->class_name = known.box->class_name;
  result.box->keys = known.box->keys;
  static_cast<Contents&>(*result.box) =
      MergeContents(x.has_box() ? ContentsOn(0, *x.box) : unset, y.has_box() ? ContentsOn(1, *y.box) : unset);
  for (const Item& source : {x, y}) {
    if (!source.has_box()) continue;
    const Box* twin = successors_.emplace(source.box, result.box).first->second;
    if (!IsOld(source) && twin == result.box && !m_.IsFrozen(*source.box)) continue;
    for (const Box* box : {static_cast<const Box*>(source.box), static_cast<const Box*>(result.box), twin})
      m_.Freeze(*box);
  }
  return result;
}

Item Merger::MergeOptional(const Item& x, const Item& y) {
  const auto parts = [](const Item& item) -> Items {
    if (item.Is(Kind::kOptional)) return item.box->items;
    if (item.Is(Kind::kUnset)) return Items(2);
    return item.Is(Kind::kNone) ? Items{Item::Bool(false), Item()} : Items{Item::Bool(true), item};
  };
  widened_ = widened_ || !x.Is(Kind::kOptional);
  const Item present = Merge(parts(x)[0], parts(y)[0]);
  return m_.heap.New(Kind::kOptional, {present, Merge(parts(x)[1], parts(y)[1])});
}

// Merges two items that are not identical, at least one of which has a box.
Item Merger::MergeUnlike(const Item& x, const Item& y) {
  const auto either = [&](Kind kind) { return x.Is(kind) || y.Is(kind); };
  if (either(Kind::kOptional) || either(Kind::kNone)) return MergeOptional(x, y);
  if (x.kind != y.kind && !either(Kind::kUnset)) return Poison(Format("either {} or {}", Describe(x), Describe(y)));
  const std::pair<const Box*, const Box*> key = {x.has_box() ? x.box : nullptr, y.has_box() ? y.box : nullptr};
  if (const auto found = merged_.find(key); found != merged_.end()) return found->second;
  widened_ = widened_ || !x.has_box() || IsOld(x);
  const Item result = either(Kind::kTensor) ? MergeTensors(x, y) : MergeContainers(x, y);
  return merged_[key] = result;
}

Item Merger::Merge(const Item& x, const Item& y) {
  if (!m_.Step() || x.Is(Kind::kPoison)) return x;
  if (depth_ == kMaxDepth) return Poison("containers that are nested too deeply");
  // An item that is neither computed nor newly created means the same on both sides.
  const auto is_settled = [&](const Item& item) {
    return !item.Is(Kind::kComputed) && !item.Is(Kind::kComputedString) && (!item.has_box() || IsOld(item));
  };
  if (is_settled(x) && (x.IsIdentical(y) || y.Is(Kind::kUnset))) return x;
  if (y.Is(Kind::kPoison) || (x.Is(Kind::kUnset) && is_settled(y))) {
    widened_ = true;
    return y;
  }
  const auto is_value = [](const Item& item) { return item.is_number() || item.Is(Kind::kUnset); };
  if (is_value(x) && is_value(y)) {
    Value* first = x.is_number() ? m_.Scalar(x) : nullptr;
    Value* value = MergeValues(first, y.is_number() ? m_.Scalar(y) : nullptr);
    return value != nullptr ? Item::Computed(value) : Poison("a number of either of two types");
  }
  const auto has_bytes = [](const Item& item) { return item.is_string() || item.Is(Kind::kUnset); };
  if (has_bytes(x) && has_bytes(y)) {
    const auto bytes = [&](const Item& item) { return item.is_string() ? BytesOf(m_, item) : BytesOf(m_, ""); };
    widened_ = widened_ || !x.Is(Kind::kComputedString);
    Value* first = bytes(x);
    return Item::ComputedString(MergeRows(first, bytes(y)));
  }
  const auto is_text = [](const Item& item) { return item.is_string() || item.Is(Kind::kOpaqueString); };
  if (is_text(x) && is_text(y)) {
    widened_ = widened_ || x.is_string();
    return m_.heap.NewText(Kind::kOpaqueString, "?");
  }
  if (!x.has_box() && !y.has_box() && !x.Is(Kind::kNone) && !y.Is(Kind::kNone)) {
    return Poison(Format("either {} or {}", Describe(x), Describe(y)));
  }
  ++depth_;
  const Item result = MergeUnlike(x, y);
  --depth_;
  return result;
}

Side Merger::Run() {
  Side merged;
  if (sides_[0]->items.size() != sides_[1]->items.size()) {
    m_.Fail(BadModel("its arms leave {} and {} values", sides_[0]->items.size(), sides_[1]->items.size()));
    return merged;
  }
  merged.items = MergeContents({sides_[0]->items}, {sides_[1]->items}).items;
  for (const Side* side : sides_) {
    for (const auto& [serial, change] : side->changes) {
      if (serial >= first_new_ || merged.changes.count(serial) != 0) continue;
      merged.changes[serial] = {change.box, MergeContents(ContentsOn(0, *change.box), ContentsOn(1, *change.box))};
    }
  }
  return merged;
}

}  // namespace preheat::ptl
