#include "prepare/import/ptl/computed_text.h"

#include "prepare/import/eager/control.h"
#include "prepare/import/eager/operators/signatures.h"

namespace preheat::ptl {

Value* TensorFrom(Machine& m, std::string_view decomposition, Variables variables) {
  const Signature without_parameters;
  return CompositeCall(m.b, without_parameters, {}, {kNewestOperatorVersion})
      .TensorFrom(decomposition, std::move(variables));
}

Value* Limited(Builder& b, Value* row) {
  if (!b.ok() || row->type.sizes[0] <= kMaxLength) return row;
  Value* fits = Binary(b, BinaryOp::kLessEqual, b.Scalar(SizeOf(b, row, 0)), b.Integer(kMaxLength));
  const std::string message = Format("a string or a list that depends on data is longer than {}", kMaxLength);
  return Slice(b, Require(b, row, fits, message), 0, 0, kMaxLength);
}

Value* BytesOf(Machine& m, std::string_view text) {
  m.heap.Spend(text.size());
  const int64_t size[] = {static_cast<int64_t>(text.size())};
  return m.b.graph().AddLiteral(TensorType::Of(DType::kU8, size), text.data());
}

Value* BytesOf(Machine& m, const Item& text) {
  if (text.Is(Kind::kComputedString)) return text.value;
  if (!text.Is(Kind::kString)) m.Reject(text, "a string");
  return BytesOf(m, text.Is(Kind::kString) ? std::string_view(*text.text) : "");
}

Item Concatenated(Machine& m, const Values& parts) { return Item::ComputedString(Limited(m.b, Concat(m.b, parts, 0))); }

Item AreEqualTexts(Machine& m, const Item& x, const Item& y) {
  Builder& b = m.b;
  Value* first = BytesOf(m, x);
  Value* second = BytesOf(m, y);
  const Dim sizes[] = {SizeOf(b, first, 0), SizeOf(b, second, 0)};
  const Dim shared = Compute(b, BinaryOp::kMinimum, sizes[0], sizes[1]);
  Value* matches = Binary(b, BinaryOp::kEqual, Slice(b, first, 0, 0, shared), Slice(b, second, 0, 0, shared));
  Value* is_as_long = Binary(b, BinaryOp::kEqual, b.Scalar(sizes[0]), b.Scalar(sizes[1]));
  return m.Number(Binary(b, BinaryOp::kAnd, is_as_long, Reduce(b, ReduceOp::kMinimum, matches, {0}, false)));
}

// Each byte becomes a row as long as the new text, of which a mask keeps all, the first or nothing.
Item Replaced(Machine& m, Value* row, Value* old, std::string_view text) {
  Value* bytes = TensorFrom(
      m,
      "x = to(row, int32); k = size(old, 0); windows = unsqueeze(arange(size(x, 0)), 1) + arange(k);"
      "begins = all.dim(take(constant_pad_nd(x, [0, k], 256), windows) == old, 1, True);"
      "is_old = any.dim(take(constant_pad_nd(flatten(begins), [k - 1, 0]), windows), 1, True);"
      "j = arange(size(new, 0)); kept = where.self(begins, j < length, logical_and(j == 0, logical_not(is_old)));"
      "masked_select(where.self(begins, new, unsqueeze(to(row, uint8), 1)), kept)",
      {{"row", Datum::Tensor(row)},
       {"old", Datum::Tensor(old)},
       {"new", Datum::Tensor(BytesOf(m, text.empty() ? " " : text))},
       {"length", Datum::Number(m.b.Integer(static_cast<int64_t>(text.size())))}});
  return Item::ComputedString(Limited(m.b, bytes));
}

}  // namespace preheat::ptl
