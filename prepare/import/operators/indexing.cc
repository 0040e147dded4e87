// Operators that read or write the elements that indices, masks or slices name.

#include <algorithm>
#include <functional>

#include "kernels/portable/gather.h"
#include "kernels/portable/positions.h"
#include "kernels/portable/scatter.h"
#include "kernels/portable/slice_update.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/movement.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

// Returns argument i as an index tensor. PyTorch accepts an empty index tensor of any dtype.
Value* IndexArgument(OpCall& op, size_t i) {
  Value* index = op.Tensor(i);
  return index->type.ElementCount() == 0 ? Convert(op.b, index, DType::kI64) : index;
}

Value* Nonzero(Builder& b, Value* x) { return b.Add(kNonzero, {Convert(b, x, DType::kBool)}); }

// Returns the positions of a mask's true elements, as one tensor for each of its axes.
Values MaskIndices(Builder& b, Value* mask) {
  Value* positions = Nonzero(b, mask);
  Values indices;
  for (int axis = 0; axis < mask->type.rank; ++axis) indices.push_back(Select(b, positions, 1, axis));
  return indices;
}

// Normalizes NumPy-style advanced indexing: masks become index tensors, and x is permuted so that the indexed axes are
// adjacent.
struct AdvancedIndex {
  AdvancedIndex(Builder& b, Value* tensor, const Values& given) : x(tensor) {
    Axes skipped;
    for (Value* index : given) {
      const auto axis = static_cast<int64_t>(order.size() + skipped.size());
      if (index == nullptr) {
        skipped.push_back(axis);
        continue;
      }
      const bool is_mask = index->type.dtype == DType::kBool || index->type.dtype == DType::kU8;
      for (Value* positions : is_mask ? ExpandMask(b, index, axis) : Values{index}) {
        order.push_back(static_cast<int64_t>(order.size() + skipped.size()));
        indices.push_back(positions);
      }
    }
    const auto used = static_cast<int64_t>(order.size() + skipped.size());
    if (indices.empty() || used > x->type.rank) {
      b.Fail(BadModel("{} indices cannot address a tensor of rank {}", used, x->type.rank));
      order.clear();
      return;
    }
    if (order.back() - order.front() + 1 == static_cast<int64_t>(order.size())) {
      indexing.axis = order.front();
      order.clear();
      return;
    }
    order.insert(order.end(), skipped.begin(), skipped.end());
    for (int64_t axis = used; axis < x->type.rank; ++axis) order.push_back(axis);
    x = Permute(b, x, order);
  }

  Values ExpandMask(Builder& b, Value* mask, int64_t axis) {
    if (mask->type.rank == 0) {  // A mask of rank 0 adds an axis of size 1 or 0.
      x = Unsqueeze(b, x, axis);
      return MaskIndices(b, Unsqueeze(b, mask, 0));
    }
    const bool comparable = x->type.is_static() && mask->type.is_static() && axis + mask->type.rank <= x->type.rank;
    if (comparable && !SameShape(mask->type.shape(), x->type.shape().subspan(axis, mask->type.rank))) {
      b.Fail(BadModel("a mask of {} does not fit {} at axis {}", mask->type, x->type, axis));
    }
    return MaskIndices(b, mask);
  }

  Values After(Values operands) const {
    operands.insert(operands.end(), indices.begin(), indices.end());
    return operands;
  }

  Value* x;
  Values indices;
  Indexing indexing{0, 0, 1};
  Axes order;  // The permutation that was applied to x, or empty if there was none.
};

void LowerIndex(OpCall& op) {
  const AdvancedIndex index(op.b, op.Tensor(0), op.Tensors(1));
  op.Return(op.b.Add(kGather, index.After({index.x}), index.indexing));
}

// Lowers `x[mask] = number` to a where, which needs no list of positions and so keeps shapes static. Returns null if
// the call has another form.
Value* PutThroughMask(Builder& b, Value* x, const Values& indices, Value* values) {
  const auto first = std::find_if(indices.begin(), indices.end(), [](Value* index) { return index != nullptr; });
  if (indices.empty() || first != indices.end() - 1 || values->type.rank != 0) return nullptr;
  Value* mask = *first;
  const auto axis = static_cast<int>(indices.size() - 1);
  if (mask->type.dtype != DType::kBool || axis + mask->type.rank > x->type.rank) return nullptr;
  while (b.ok() && axis + mask->type.rank < x->type.rank) mask = Unsqueeze(b, mask, -1);
  return Where(b, mask, values, x);
}

void LowerIndexPut(OpCall& op) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  Value* values = Convert(b, op.Tensor(2), x->type.dtype);
  const bool accumulate = op.Bool(3);
  if (Value* result = accumulate ? nullptr : PutThroughMask(b, x, op.Tensors(1), values)) return op.Return(result);

  const AdvancedIndex index(b, x, op.Tensors(1));
  int index_rank = 0;
  for (const Value* positions : index.indices) index_rank = std::max(index_rank, positions->type.rank);
  const int selection_rank = index.x->type.rank - static_cast<int>(index.indices.size()) + index_rank;
  while (b.ok() && values->type.rank > selection_rank && values->type.sizes[0] == 1) values = Select(b, values, 0, 0);
  const ScatterAttributes scatter{index.indexing, accumulate ? ScatterOp::kAdd : ScatterOp::kReplace};
  Value* result = b.Add(kScatter, index.After({index.x, values}), scatter);
  if (!index.order.empty()) {
    Axes inverse(index.order.size());
    for (size_t i = 0; i < inverse.size(); ++i) inverse[index.order[i]] = static_cast<int64_t>(i);
    result = Permute(b, result, inverse);
  }
  op.Return(result->type.rank == x->type.rank ? result : Reshape(b, result, ShapeOf(b, x)));
}

void LowerEmbedding(OpCall& op) { op.Return(Take(op.b, op.Tensor(0), 0, IndexArgument(op, 1))); }

void LowerIndexSelect(OpCall& op) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  Value* result = Take(b, RaiseRank(b, x, 1), op.Axis(1, x), RaiseRank(b, IndexArgument(op, 2), 1));
  op.Return(x->type.rank == 0 ? Reshape(b, result, {}) : result);
}

// Holds the arguments (x, axis, index) of gather and scatter. Both operators treat a tensor of rank 0 as one of rank 1.
struct PerElement {
  explicit PerElement(OpCall& op)
      : b(op.b),
        x(RaiseRank(b, op.Tensor(0), 1)),
        index(RaiseRank(b, IndexArgument(op, 2), 1)),
        indexing{op.Axis(1, x), 1, 0} {}

  // Whether the index tensor is empty, in which case its rank need not match that of x.
  bool empty() const { return index->type.is_static() && index->type.ElementCount() == 0; }
  Value* Scatter(ScatterOp op, Value* into, Value* values) const {
    return empty() ? into : b.Add(kScatter, {into, values, index}, ScatterAttributes{indexing, op});
  }
  Value* WithRankOf(Value* result, const Value* model) const {
    return model->type.rank == 0 ? Reshape(b, result, {}) : result;
  }

  Builder& b;
  Value* x;
  Value* index;
  Indexing indexing;
};

void LowerGather(OpCall& op) {
  const PerElement call(op);
  if (call.empty()) return op.Return(Broadcast(op.b, op.b.Integer(0, call.x->type.dtype), ShapeOf(op.b, call.index)));
  op.Return(call.WithRankOf(op.b.Add(kGather, {call.x, call.index}, call.indexing), op.Tensor(2)));
}

void Scatter(OpCall& op, ScatterOp how, Value* values) {
  const PerElement call(op);
  op.Return(call.WithRankOf(call.Scatter(how, call.x, Convert(op.b, values, call.x->type.dtype)), op.Tensor(0)));
}

void LowerScatter(OpCall& op) { Scatter(op, ScatterOp::kReplace, op.Tensor(3)); }

void LowerScatterNumber(OpCall& op) { Scatter(op, ScatterOp::kReplace, op.Number(3)); }

void LowerScatterAdd(OpCall& op) { Scatter(op, ScatterOp::kAdd, op.Tensor(3)); }

// Lowers a call with the arguments (x, axis, index, values, reduction, include_self). `scatter` takes an operation, the
// tensor to update and the values, and `counts` is the shape in which the values for each element of x are counted.
using ScatterFunction = std::function<Value*(ScatterOp, Value*, Value*)>;
void ReduceInto(OpCall& op, Value* x, const Dims& counts, const ScatterFunction& scatter) {
  Builder& b = op.b;
  const std::string name = op.String(4);
  const bool include_self = op.Bool(5);
  const DType dtype = x->type.dtype;
  Value* values = op.Tensor(3);
  ScatterOp how = ScatterOp::kAdd;
  Value* neutral = b.Integer(0, dtype);
  if (name == "prod") {
    how = ScatterOp::kMultiply;
    neutral = b.Integer(1, dtype);
  } else if (name == "amin" || name == "amax") {
    how = name == "amin" ? ScatterOp::kMinimum : ScatterOp::kMaximum;
    neutral = values;  // Seeing a value twice changes neither a minimum nor a maximum.
  } else if (name != "sum" && name != "mean") {
    b.Fail(BadModel("there is no reduction {}", Quote(name)));
  }
  Value* result = scatter(how, include_self ? x : scatter(ScatterOp::kReplace, x, neutral), values);
  if (name == "mean") {
    Value* one = b.Integer(1);
    Value* totals = scatter(ScatterOp::kAdd, Broadcast(b, b.Integer(include_self ? 1 : 0), counts), one);
    const DType working = IsHalf(dtype) ? DType::kF32 : IsFloat(dtype) ? dtype : DType::kI64;
    Value* divisor = Convert(b, Binary(b, BinaryOp::kMaximum, totals, one), working);
    const BinaryOp divide = IsFloat(dtype) ? BinaryOp::kDivide : BinaryOp::kFloorDivide;
    result = Convert(b, Binary(b, divide, Convert(b, result, working), divisor), dtype);
  }
  op.Return(op.Tensor(0)->type.rank == 0 ? Reshape(b, result, {}) : result);
}

void LowerScatterReduce(OpCall& op) {
  const PerElement call(op);
  ReduceInto(op, call.x, ShapeOf(op.b, call.x),
             [&](ScatterOp how, Value* into, Value* values) { return call.Scatter(how, into, values); });
}

void LowerIndexReduce(OpCall& op) {
  Builder& b = op.b;
  Value* x = RaiseRank(b, op.Tensor(0), 1);
  const int64_t axis = op.Axis(1, x);
  Value* index = Flatten(b, IndexArgument(op, 2));
  if (!b.ok()) return;
  Dims counts(x->type.rank, 1);
  counts[axis] = SizeOf(b, x, axis);
  ReduceInto(op, x, counts, [&](ScatterOp how, Value* into, Value* values) {
    return b.Add(kScatter, {into, values, index}, ScatterAttributes{{axis, 0, 0}, how});
  });
}

// Broadcasts x and a mask to one shape, of rank 1 at least.
std::pair<Value*, Value*> BroadcastWithMask(Builder& b, Value* x, Value* mask) {
  const int rank = std::max({x->type.rank, mask->type.rank, 1});
  x = RaiseRank(b, x, rank);
  mask = RaiseRank(b, mask, rank);
  Dims sizes;
  for (int axis = 0; axis < rank; ++axis) {
    Value* size = b.Scalar(SizeOf(b, x, axis));
    Value* is_one = Binary(b, BinaryOp::kEqual, size, b.Integer(1));
    sizes.push_back(Dim::Of(Where(b, is_one, b.Scalar(SizeOf(b, mask, axis)), size)));
  }
  return {Broadcast(b, x, sizes), Broadcast(b, mask, sizes)};
}

void LowerMaskedSelect(OpCall& op) {
  Builder& b = op.b;
  const auto [x, mask] = BroadcastWithMask(b, op.Tensor(0), op.Tensor(1));
  Value* positions = Select(b, Nonzero(b, Flatten(b, mask)), 1, 0);
  op.Return(Take(b, Flatten(b, x), 0, positions));
}

void LowerMaskedScatter(OpCall& op) {
  Builder& b = op.b;
  const auto [x, mask] = BroadcastWithMask(b, op.Tensor(0), op.Tensor(1));
  Value* positions = Select(b, Nonzero(b, Flatten(b, mask)), 1, 0);
  Value* values = Take(b, Flatten(b, op.Tensor(2)), 0, Iota(b, 0, SizeOf(b, positions, 0)));
  Value* result = b.Add(kScatter, {Flatten(b, x), values, positions}, ScatterAttributes{});
  op.Return(Reshape(b, result, op.declared().rank == 0 ? Dims() : ShapeOf(b, x)));
}

void LowerNonzero(OpCall& op) { op.Return(Nonzero(op.b, op.Tensor(0))); }

void LowerRepeatInterleave(OpCall& op) {
  Builder& b = op.b;
  Value* counts = op.Tensor(0);
  Dynamic<RepeatInterleaveAttributes> repeat;
  repeat.Set(repeat.total, op.IsNone(1)
                               ? Dim::Of(Reduce(b, ReduceOp::kSum, Convert(b, counts, DType::kI64), {0}, false))
                               : op.GetDim(1));
  op.Return(Convert(b, BoundedLike(op, b.Add(kRepeatInterleave, {counts}, repeat)), counts->type.dtype));
}

void UpdateSlice(OpCall& op, Value* update, int64_t axis, const Dim& start, const Dim& step) {
  Value* x = op.Tensor(0);
  Dynamic<SliceUpdateAttributes> slice;
  slice.axis = axis;
  slice.Set(slice.start, start);
  slice.Set(slice.step, step);
  op.Return(op.b.Add(kSliceUpdate, {x, Convert(op.b, update, x->type.dtype)}, slice));
}

void LowerSliceScatter(OpCall& op) {
  Builder& b = op.b;
  const int64_t axis = op.Axis(2, op.Tensor(0));
  const Dim start = op.IsNone(3) ? 0 : FromStart(b, op.GetDim(3), SizeOf(b, op.Tensor(0), axis));
  UpdateSlice(op, op.Tensor(1), axis, Compute(b, BinaryOp::kMaximum, start, 0), op.GetDim(5));
}

void LowerSelectScatter(OpCall& op) {
  Builder& b = op.b;
  const int64_t axis = op.Axis(2, op.Tensor(0));
  UpdateSlice(op, Unsqueeze(b, op.Tensor(1), axis), axis, FromStart(b, op.GetDim(3), SizeOf(b, op.Tensor(0), axis)), 1);
}

constexpr Operator kOperators[] = {
    {"aten::embedding.out", LowerEmbedding},
    {"aten::gather.out", LowerGather},
    {"aten::index.Tensor_out", LowerIndex},
    {"aten::index_put.out", LowerIndexPut},
    {"aten::index_put_", LowerIndexPut, Operator::Form::kInPlace},
    {"aten::index_reduce.out", LowerIndexReduce},
    {"aten::index_select.out", LowerIndexSelect},
    {"aten::masked_scatter.out", LowerMaskedScatter},
    {"aten::masked_select.out", LowerMaskedSelect},
    {"aten::nonzero.out", LowerNonzero},
    {"aten::repeat_interleave.Tensor_out", LowerRepeatInterleave},
    {"aten::scatter.src_out", LowerScatter},
    {"aten::scatter.value_out", LowerScatterNumber},
    {"aten::scatter_add.out", LowerScatterAdd},
    {"aten::scatter_reduce.two_out", LowerScatterReduce},
    {"aten::select_scatter.out", LowerSelectScatter},
    {"aten::slice_scatter.out", LowerSliceScatter},
};

}  // namespace

OperatorTable IndexingOperators() { return Selected<kOperators>(); }

}  // namespace preheat
