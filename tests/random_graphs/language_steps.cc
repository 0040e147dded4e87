// The parts of language models: masks of positions, experts, tied embeddings and padded batches.

#include <cmath>

#include "tests/random_graphs/steps.h"

namespace preheat::random_graphs {
namespace {

// Returns a length that an input may have, and that often varies.
Extent AnyLength(Writer& w) {
  const Extent length = w.AnyExtent();
  return length.known() ? w.OneOf({2, 9, 20}) : length;
}

Item Weight(Writer& w, DType dtype, const Extents& shape) { return w.Constant(dtype, shape, -0.125, 0.125); }

// Returns integers from -count to count - 1.
Item Ids(Writer& w, const Extents& shape, int count) {
  const Item any = w.Binary("multiply", w.Exactly(DType::kI64, shape), 7);
  return w.Binary("subtract", w.Binary("remainder", any, 2 * count), count);
}

Item Gather(Writer& w, const Item& table, const Item& ids) {
  Extents shape = ids.shape;
  shape.insert(shape.end(), table.shape.begin() + 1, table.shape.end());
  return w.Emit(table.dtype, shape, Format("gather({}, {}) allow_negative=1", table.name, ids.name));
}

// Returns a condition on the positions of the queries and the keys, and sometimes one that shows no single run of keys.
Item AnyCondition(Writer& w, const Item& rows, const Item& columns, const Extent& batch) {
  const auto compared = [&](const Item& x, const Item& y) {
    return w.Commuted(w.Mostly(w.OneOf({"less", "less_equal"}), w.OneOf({"equal", "not_equal"})), x, y);
  };
  const Item width = Writer::Number(DType::kI64, w.Between(-1, 4));
  switch (w.Below(7)) {
    case 0:
      return compared(w.Binary("add", rows, w.Count()), columns);
    case 1:
      return compared(w.Commuted("subtract", rows, columns), width);
    case 2:
      return compared(w.Unary(w.OneOf({"abs", "negate"}), w.Commuted(w.Mostly("subtract", "add"), rows, columns)),
                      width);
    case 3: {
      const char* op = w.Mostly("floor_divide", "remainder");
      return w.Binary("equal", w.Binary(op, rows, 3), w.Binary(op, columns, 3));
    }
    case 4: {
      const Item begins = w.Exactly(w.Mostly(DType::kBool, DType::kI8), {batch, 1, 1, columns.shape[1]});
      const Item sequence =
          w.Emit(DType::kI64, begins.shape, Format("accumulate({}) axis=3", w.Cast(begins, DType::kI64).name));
      return w.Binary("equal", w.Transpose(sequence, 2, 3), sequence);
    }
    case 5:
      return w.Exactly(DType::kBool, {batch, 1, rows.shape[0], 1});
    default:
      return w.Exactly(DType::kBool, {batch, 1, 1, columns.shape[1]});
  }
}

Item Attend(Writer& w, const Item& q, const Item& k, const Item& v, const Item& mask) {
  return w.Emit(q.dtype, q.shape,
                Format("attention({}, {}, {}, {}) scale=0.25 zero_masked_rows={}", q.name, k.name, v.name, mask.name,
                       w.OneIn(2)));
}

// No other step may read the mask, since its numbers overflow in any sum.
Item Hiding(Writer& w, const Item& shown, DType dtype, const Item& bias = {}) {
  const Item fill = Writer::Number(dtype, w.Mostly<double>(w.OneIn(2) ? -INFINITY : -3e38, -30));
  const Item zero = Writer::Number(dtype, 0);
  const size_t visible = w.scope.size();
  Item mask = w.OneIn(2) ? w.Where(shown, zero, fill) : w.Where(w.Unary("bitwise_not", shown), fill, zero);
  if (bias.dtype == dtype) mask = w.Commuted("add", mask, bias);
  w.scope.resize(visible);
  return mask;
}

Item AttentionByPosition(Writer& w, const Item& x) {
  const Extent batch = w.Between(1, 2);
  const Extent length = AnyLength(w);
  const Item q = w.Refit(x, DType::kF32, {batch, 2, length, 4});
  const Item positions = w.Emit(DType::kI64, {length}, Format("iota() stop={} step=1", w.SizeText(length)));
  const Item rows = w.Unsqueeze(positions, 1);
  const Item columns = w.Unsqueeze(positions, 0);
  Item shown = AnyCondition(w, rows, columns, batch);
  while (w.OneIn(2)) shown = w.Commuted(w.Mostly("and", "or"), shown, AnyCondition(w, rows, columns, batch));
  const Item mask = Hiding(w, shown, q.dtype, w.OneIn(4) ? w.Constant(q.dtype, {2, 1, 1}) : Item());
  const DType cached = w.OneOf({DType::kF32, DType::kF16, DType::kBF16});
  const Item k = w.Cast(w.Exactly(cached, q.shape), q.dtype);
  return Attend(w, q, k, w.Cast(w.Exactly(w.Mostly(cached, q.dtype), q.shape), q.dtype), mask);
}

Item Experts(Writer& w, const Item& x) {
  const int count = w.Between(1, 5);
  const Extent tokens = AnyLength(w);
  const Extents stack = {count, w.Mostly(32, 19), w.OneOf({16, 40})};
  const DType dtype = w.AnyFloat();
  if (w.OneIn(4)) {
    const Item chosen = w.Permute(Gather(w, Weight(w, dtype, stack), Ids(w, {tokens, 2}, count)), {0, 3, 1, 2});
    const Item joined = w.Reshape(chosen, {tokens, stack[2], 2 * stack[1].bound});
    return w.MatMul(w.Refit(x, dtype, {tokens, w.Mostly(1, 2), stack[2]}), joined);
  }
  const Item ids = Ids(w, {tokens}, count);
  Item chosen = Gather(w, w.OneIn(2) ? Weight(w, dtype, stack) : w.Constant(DType::kI8, stack, -8.5, 8), ids);
  if (chosen.dtype != dtype) {
    chosen = w.Commuted("multiply", w.Cast(chosen, dtype), Gather(w, Weight(w, dtype, {count, stack[1], 1}), ids));
  }
  if (w.OneIn(4)) chosen = w.Transpose(chosen, 1, 2);
  const Item columns = w.Refit(x, dtype, {w.OneIn(5) ? 1 : tokens, chosen.shape[2], w.OneOf({1, 1, 3})});
  return w.OneIn(2) ? w.MatMul(chosen, columns) : w.MatMul(w.Transpose(columns, 1, 2), w.Transpose(chosen, 1, 2));
}

Item TiedEmbedding(Writer& w, const Item& x) {
  const int count = w.OneOf({70, 100});
  const DType dtype = w.AnyFloat();
  const bool is_packed = w.OneIn(2);
  Item table = Weight(w, dtype, {count, 128});
  if (w.OneIn(2)) {
    const Item levels =
        is_packed ? w.Constant(DType::kU8, {count, 64}, 0, 256) : w.Constant(DType::kI8, table.shape, -128, 128);
    const Item scales = w.Constant(DType::kF32, {count, 4}, 0.001, 0.002);
    table = w.Emit(dtype, table.shape,
                   Format("dequantize({}, {}) dtype={} group_size=32{}", levels.name, scales.name, dtype,
                          is_packed ? " packed_bits=4 columns=128" : ""));
  }
  const Item rows = Gather(w, w.Mostly(table, Weight(w, dtype, table.shape)), Ids(w, {AnyLength(w)}, count));
  return w.MatMul(w.Binary("add", rows, w.Refit(x, dtype, {128})), w.Transpose(table, 0, 1));
}

// The layers are just large enough to be worth skipping.
Item PaddedBatch(Writer& w, const Item& input) {
  constexpr int64_t kWidth = 96;
  const Extent batch = w.Between(2, 3);
  const Extent length = w.OneIn(2) ? AnyLength(w) : 20;
  const Item present = w.Exactly(DType::kBool, {batch, length});
  const auto again = [&] { return w.Mostly(present, w.Exactly(DType::kBool, present.shape)); };
  Item x = w.Refit(input, DType::kF32, {batch, length, kWidth});
  const auto linear = [&](const Item& of, int64_t width) {
    return w.MatMul(of, Weight(w, x.dtype, {of.shape[2], width}));
  };
  if (!w.OneIn(3)) {
    const Item heads = w.Transpose(w.Reshape(linear(x, kWidth), {batch, length, 3, kWidth / 3}), 1, 2);
    const Item mask = Hiding(w, w.Unsqueeze(w.Unsqueeze(again(), 1), 1), x.dtype);
    x = w.Binary("add", x, w.Reshape(w.Transpose(Attend(w, heads, heads, heads, mask), 1, 2), x.shape));
  }
  x = w.Emit(x.dtype, x.shape, Format("normalize({}) first_axis={} epsilon=0.01", x.name, w.Mostly(2, 1)));
  x = w.Binary("add", x, linear(w.Unary(w.Mostly("tanh", "sqrt"), linear(x, 3 * kWidth)), kWidth));
  const Item kept = w.Unsqueeze(again(), 2);
  switch (w.Below(4)) {
    case 0:
      return w.Where(kept, x, Writer::Number(x.dtype, 0));
    case 1:
      return w.Select(x, 1, w.Mostly(0, 1));
    default:
      return w.Reduce(w.Mostly("sum", "product"), w.Commuted("multiply", x, w.Cast(kept, x.dtype)), 2,
                      /*keep_axes=*/false);
  }
}

}  // namespace

Steps LanguageSteps() { return {{3, AttentionByPosition}, {2, Experts}, {1, TiedEmbedding}, {1, PaddedBatch}}; }

}  // namespace preheat::random_graphs
