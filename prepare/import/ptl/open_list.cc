#include "prepare/import/ptl/open_list.h"

#include "prepare/import/ptl/computed_text.h"

namespace preheat::ptl {
namespace {

Value* EndOfString(Builder& b) { return Unsqueeze(b, b.Integer(-1, DType::kI16), 0); }

// The list holds a copy of a tensor, so nothing may write to the tensor that goes in or to one that comes out.
Value* ReadForGood(Machine& m, const Item& tensor) {
  const Box& box = *tensor.box;
  if (box.poison != nullptr || !box.items[0].Is(Kind::kView)) return nullptr;
  const View& view = *box.items[0].view;
  if (view.quantization || view.type().rank != 0 || view.storage->poison != nullptr) return nullptr;
  m.tensors.ForbidWrites(*view.storage);
  return m.tensors.Read(view);
}

std::optional<OpenList> OfItem(Machine& m, const Item& item) {
  using Form = OpenList::Form;
  Builder& b = m.b;
  if (item.is_number()) return OpenList{Form::kNumbers, Unsqueeze(b, m.Scalar(item), 0)};
  if (item.is_string()) {
    return OpenList{Form::kStrings, Concat(b, {Cast(b, BytesOf(m, item), DType::kI16), EndOfString(b)}, 0)};
  }
  Value* scalar = item.Is(Kind::kTensor) ? ReadForGood(m, item) : nullptr;
  return scalar != nullptr ? std::optional(OpenList{Form::kTensors, Unsqueeze(b, scalar, 0)}) : std::nullopt;
}

bool AreAlike(const OpenList& x, const OpenList& y) {
  return x.form == y.form && x.row->type.dtype == y.row->type.dtype;
}

}  // namespace

std::optional<OpenList> OpenList::Of(const Contents& contents) {
  const Items& items = contents.items;
  if (contents.poison == nullptr || items.size() != 2 || !items[1].Is(Kind::kComputed)) return std::nullopt;
  return OpenList{static_cast<Form>(items[0].integer), items[1].value};
}

std::optional<OpenList> OpenList::OfItems(Machine& m, const Items& items) {
  std::optional<OpenList> first;
  Values rows;
  for (const Item& item : items) {
    const std::optional<OpenList> one = m.Step() ? OfItem(m, item) : std::nullopt;
    if (!first) first = one;
    if (!one || !AreAlike(*one, *first)) return std::nullopt;
    rows.push_back(one->row);
  }
  if (first) first->row = Limited(m.b, Concat(m.b, rows, 0));
  return first;
}

Contents OpenList::AsContents(const std::string* poison) const {
  return {{Item::Int(static_cast<int64_t>(form)), Item::Computed(row)}, poison};
}

OpenList OpenList::Emptied(Builder& b) const {
  const int64_t none[] = {0};
  return {form, b.graph().AddSlot(TensorType::Of(row->type.dtype, none), {})};
}

Item OpenList::Length(Machine& m) const {
  if (form != Form::kStrings) return m.Number(SizeOf(m.b, row, 0));
  return m.Number(TensorFrom(m, "sum(row < 0)", {{"row", Datum::Tensor(row)}}));
}

Item OpenList::At(Machine& m, const Item& index) const {
  const Variables variables = {{"row", Datum::Tensor(row)}, {"i", Datum::Tensor(m.Scalar(index))}};
  if (form == Form::kStrings) {
    return Item::ComputedString(
        TensorFrom(m,
                   "is_end = row < 0; count = sum(is_end); i = i + count * (i < 0);"
                   "i = checked(i, logical_and(i >= 0, i < count), 'a list index is out of range');"
                   "to(masked_select(row, logical_and(cumsum(is_end, 0) == i, row >= 0)), uint8)",
                   variables));
  }
  Value* scalar = TensorFrom(m, "take(row, i)", variables);
  if (form == Form::kNumbers) return m.Number(scalar);
  const Item tensor = m.tensors.New(scalar);
  ReadForGood(m, tensor);
  return tensor;
}

OpenList OpenList::Appended(Machine& m, const Item& item) const {
  const std::optional<OpenList> last = OfItem(m, item);
  if (last && AreAlike(*last, *this)) return {form, Limited(m.b, Concat(m.b, {row, last->row}, 0))};
  m.Fail(
      Unsupported("a list whose length depends on data holds only numbers, strings or tensors of rank 0, of one type"));
  return *this;
}

Item OpenList::Joined(Machine& m, std::string_view separator) const {
  if (form != Form::kStrings) return m.Fail(BadModel("only strings can be joined"));
  return Replaced(m, Slice(m.b, row, 0, 0, -1), EndOfString(m.b), separator);
}

}  // namespace preheat::ptl
