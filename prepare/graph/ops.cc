#include "prepare/graph/ops.h"

#include <algorithm>
#include <numeric>

#include "kernels/portable/concat.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/views.h"
#include "kernels/portable/where.h"

namespace preheat {
namespace {

Axes IdentityAxes(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

bool HasShape(const Value* x, const Dims& sizes) {
  const Span<const int64_t> shape = x->type.shape();
  return x->type.is_static() && std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end(),
                                           [](const Dim& dim, int64_t size) { return dim.Is(size); });
}

}  // namespace

int64_t NormalizeAxis(Builder& b, int64_t axis, int rank) {
  const int count = std::max(rank, 1);
  if (axis >= -count && axis < count) return axis < 0 ? axis + count : axis;
  b.Fail(BadModel("there is no axis {} in a tensor of rank {}", axis, rank));
  return 0;
}

Dim SizeOf(Builder& b, Value* x, int64_t axis) {
  axis = NormalizeAxis(b, axis, x->type.rank);
  if (x->type.is_static()) return x->type.rank == 0 ? 1 : x->type.sizes[axis];
  if (!x->axes.empty() && x->axes[axis].symbol == AxisRule::kFixed) return x->axes[axis].offset;
  return Dim::Of(b.Add(kSize, {x}, AxisAttributes{axis}));
}

Dims ShapeOf(Builder& b, Value* x) {
  Dims sizes;
  for (int axis = 0; axis < x->type.rank; ++axis) sizes.push_back(SizeOf(b, x, axis));
  return sizes;
}

Dim Compute(Builder& b, BinaryOp op, const Dim& x, const Dim& y) {
  Value* result = Binary(b, op, b.Scalar(x), b.Scalar(y));
  const Dim dim = Dim::Of(result);
  if (dim.known()) Graph::Erase(*result->producer);
  return dim;
}

Value* Reshape(Builder& b, Value* x, const Dims& sizes) {
  if (HasShape(x, sizes)) return x;
  Dynamic<ReshapeAttributes> reshape;
  reshape.Set(reshape.sizes, sizes);
  return b.Add(kReshape, {x}, reshape);
}

Value* Permute(Builder& b, Value* x, const Axes& axes) {
  Axes normalized;
  for (const int64_t axis : axes) normalized.push_back(NormalizeAxis(b, axis, x->type.rank));
  if (normalized == IdentityAxes(x->type.rank)) return x;
  return b.Add(kPermute, {x}, PermuteAttributes{IntList::Of(normalized)});
}

Value* MoveAxis(Builder& b, Value* x, int64_t from, int64_t to) {
  from = NormalizeAxis(b, from, x->type.rank);
  to = NormalizeAxis(b, to, x->type.rank);
  if (from == to) return x;
  Axes axes = IdentityAxes(x->type.rank);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return Permute(b, x, axes);
}

Value* Transpose(Builder& b, Value* x, int64_t first, int64_t second) {
  first = NormalizeAxis(b, first, x->type.rank);
  second = NormalizeAxis(b, second, x->type.rank);
  if (first == second) return x;
  Axes axes = IdentityAxes(x->type.rank);
  std::swap(axes[first], axes[second]);
  return Permute(b, x, axes);
}

Value* Broadcast(Builder& b, Value* x, const Dims& sizes) {
  if (HasShape(x, sizes)) return x;
  Dynamic<BroadcastAttributes> broadcast;
  broadcast.Set(broadcast.sizes, sizes);
  return b.Add(kBroadcast, {x}, broadcast);
}

Value* Slice(Builder& b, Value* x, int64_t axis, const Dim& start, const Dim& stop, const Dim& step) {
  Dynamic<SliceAttributes> slice;
  slice.axis = NormalizeAxis(b, axis, x->type.rank);
  const bool to_the_end =
      stop.known() && stop.estimate >= (x->type.is_static() ? x->type.sizes[slice.axis] : kMaxBytes);
  if (start.Is(0) && to_the_end && step.Is(1)) return x;
  slice.Set(slice.start, start);
  slice.Set(slice.stop, stop);
  slice.Set(slice.step, step);
  if (!step.known()) slice.step = 1;  // The smallest step gives the largest result, which is the bound.
  return b.Add(kSlice, {x}, slice);
}

Value* Select(Builder& b, Value* x, int64_t axis, const Dim& index) {
  Dynamic<SelectAttributes> select;
  select.axis = NormalizeAxis(b, axis, x->type.rank);
  select.Set(select.index, index);
  return b.Add(kSelect, {x}, select);
}

Value* Unsqueeze(Builder& b, Value* x, int64_t axis) {
  return b.Add(kUnsqueeze, {x}, AxisAttributes{NormalizeAxis(b, axis, x->type.rank + 1)});
}

Value* RaiseRank(Builder& b, Value* x, int rank) {
  while (b.ok() && x->type.rank < rank) x = Unsqueeze(b, x, 0);
  return x;
}

Value* Cast(Builder& b, Value* x, DType dtype) {
  return x == nullptr || x->type.dtype == dtype ? x : b.Add(kCast, {x}, CastAttributes{dtype});
}

Value* Unary(Builder& b, UnaryOp op, Value* x, double alpha, double beta) {
  return op == UnaryOp::kIdentity ? x : b.Add(kUnary, {x}, UnaryAttributes{op, alpha, beta});
}

Value* Binary(Builder& b, BinaryOp op, Value* x, Value* y) { return b.Add(kBinary, {x, y}, BinaryAttributes{op, {}}); }

Value* Where(Builder& b, Value* condition, Value* x, Value* y) { return b.Add(kWhere, {condition, x, y}); }

Value* Reduce(Builder& b, ReduceOp op, Value* x, const Axes& axes, bool keep_axes, double correction) {
  int64_t mask = 0;
  for (const int64_t axis : axes) mask |= int64_t{1} << NormalizeAxis(b, axis, x->type.rank);
  return b.Add(kReduce, {x}, ReduceAttributes{op, x->type.rank == 0 ? 0 : mask, keep_axes ? 1 : 0, correction});
}

Value* Concat(Builder& b, Values parts, int64_t axis) {
  if (parts.empty()) return b.Fail(BadModel("there is nothing to concatenate"));
  const AxisAttributes along{NormalizeAxis(b, axis, parts[0]->type.rank)};
  while (parts.size() > 1) {
    Values joined;
    for (size_t i = 0; i < parts.size(); i += kMaxInputs) {
      const Span<Value*> group = Span<Value*>(parts).subspan(i, std::min(kMaxInputs, parts.size() - i));
      joined.push_back(group.size() == 1 ? group[0] : b.Add(kConcat, Values(group.begin(), group.end()), along));
    }
    parts = std::move(joined);
  }
  return parts[0];
}

}  // namespace preheat
