// Operators that show a tensor's elements in another shape or order.

#include <algorithm>
#include <numeric>

#include "kernels/portable/as_strided.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/movement.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

void LowerView(OpCall& op) { op.Return(Reshape(op.b, op.Tensor(0), op.GetDims(1))); }

void LowerPermute(OpCall& op) { op.Return(Permute(op.b, op.Tensor(0), op.Ints(1))); }

void LowerTranspose(OpCall& op) { op.Return(Transpose(op.b, op.Tensor(0), op.Int(1), op.Int(2))); }

void LowerT(OpCall& op) { op.Return(Transpose(op.b, op.Tensor(0), 0, -1)); }

void LowerExpand(OpCall& op) { op.Return(Broadcast(op.b, op.Tensor(0), op.GetDims(1))); }

void LowerUnsqueeze(OpCall& op) { op.Return(Unsqueeze(op.b, op.Tensor(0), op.Int(1))); }

// Drops those of `axes` that have size 1. A dynamic tensor's sizes are only upper bounds, so the declared rank of the
// result decides whether all named axes are dropped.
void Squeeze(OpCall& op, Value* x, const Axes& axes) {
  std::vector<bool> named(std::max(x->type.rank, 1));
  for (const int64_t axis : axes) named[NormalizeAxis(op.b, axis, x->type.rank)] = true;
  const bool drops_all =
      !x->type.is_static() && std::count(named.begin(), named.end(), true) == x->type.rank - op.declared().rank;
  const TensorType type = x->type;
  for (int axis = type.rank - 1; axis >= 0; --axis) {
    if (named[axis] && (drops_all || type.sizes[axis] == 1)) x = Select(op.b, x, axis, 0);
  }
  op.Return(x);
}

void LowerSqueezeAxis(OpCall& op) { Squeeze(op, op.Tensor(0), {op.Int(1)}); }

void LowerSqueezeAxes(OpCall& op) { Squeeze(op, op.Tensor(0), op.Ints(1)); }

void LowerSqueezeAll(OpCall& op) {
  Axes axes(op.Tensor(0)->type.rank);
  std::iota(axes.begin(), axes.end(), 0);
  Squeeze(op, op.Tensor(0), axes);
}

void LowerSelect(OpCall& op) { op.Return(Select(op.b, op.Tensor(0), op.Int(1), op.GetDim(2))); }

void LowerSlice(OpCall& op) {
  const Dim start = op.IsNone(2) ? 0 : op.GetDim(2);
  const Dim stop = op.IsNone(3) ? kEnd : op.GetDim(3);
  op.Return(Slice(op.b, op.Tensor(0), op.Int(1), start, stop, op.GetDim(4)));
}

// Unlike a slice, narrow fails if it passes the end of the axis. The final reshape checks that.
void LowerNarrow(OpCall& op) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  const int64_t axis = op.Axis(1, x);
  const Dim start = FromStart(b, op.GetDim(2), SizeOf(b, x, axis));
  Value* part = BoundedLike(op, Slice(b, x, axis, start, Compute(b, BinaryOp::kAdd, start, op.GetDim(3))));
  Dims sizes = ShapeOf(b, part);
  if (!sizes.empty()) sizes[axis] = op.GetDim(3);
  op.Return(Reshape(b, part, sizes));
}

// Describes a view by sizes, strides and an offset over a tensor's elements in row-major order.
struct Strided {
  Strided(Builder& b, Value* x) : sizes(ShapeOf(b, x)), strides(sizes.size(), 1) {
    for (size_t axis = sizes.size(); axis-- > 1;) {
      strides[axis - 1] = Compute(b, BinaryOp::kMultiply, strides[axis], sizes[axis]);
    }
  }
  Strided(Dims view_sizes, Dims view_strides, const Dim& view_offset)
      : sizes(std::move(view_sizes)), strides(std::move(view_strides)), offset(view_offset) {}

  Value* Over(Builder& b, Value* x) const {
    Dynamic<AsStridedAttributes> view;
    view.Set(view.sizes, sizes);
    view.Set(view.strides, strides);
    view.Set(view.offset, offset);
    return b.Add(kAsStrided, {Flatten(b, x)}, view);
  }

  Dims sizes;
  Dims strides;
  Dim offset;
};

// as_strided is the only operator whose result depends on the dim order in which its input is stored.
void LowerAsStrided(OpCall& op) {
  Value* x = op.Tensor(0);
  if (!op.argument(0).dim_order.empty()) x = Permute(op.b, x, op.argument(0).dim_order);
  op.Return(Strided(op.GetDims(1), op.GetDims(2), op.IsNone(3) ? 0 : op.GetDim(3)).Over(op.b, x));
}

void LowerUnfold(OpCall& op) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  const int64_t axis = op.Axis(1, x);
  const Dim window = op.GetDim(2);
  const int64_t step = op.Int(3);
  if (step <= 0) return op.Return(b.Fail(BadModel("the step must be positive, not {}", step)));
  if (x->type.rank == 0) return op.Return(Strided({window}, {1}, 0).Over(b, x));
  Strided view(b, x);
  const Dim room = Compute(b, BinaryOp::kSubtract, view.sizes[axis], window);
  view.sizes[axis] = Compute(b, BinaryOp::kAdd, Compute(b, BinaryOp::kFloorDivide, room, step), 1);
  view.sizes.push_back(window);
  view.strides.push_back(view.strides[axis]);
  view.strides[axis] = Compute(b, BinaryOp::kMultiply, view.strides[axis], std::min(step, kMaxBytes));
  op.Return(view.Over(b, x));
}

void LowerDiagonal(OpCall& op) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  const int64_t offset = std::clamp(op.Int(1), -kMaxBytes, kMaxBytes);
  const int64_t rows = op.Axis(2, x);
  const int64_t columns = op.Axis(3, x);
  if (rows == columns) return op.Return(b.Fail(BadModel("a diagonal needs two different axes")));
  Strided view(b, x);
  const int64_t shifted = offset < 0 ? rows : columns;
  view.sizes[shifted] = Compute(b, BinaryOp::kSubtract, view.sizes[shifted], std::abs(offset));
  view.offset = Compute(b, BinaryOp::kMultiply, view.strides[shifted], std::abs(offset));
  const Dim length = Compute(b, BinaryOp::kMinimum, view.sizes[rows], view.sizes[columns]);
  view.sizes.push_back(Compute(b, BinaryOp::kMaximum, length, 0));
  view.strides.push_back(Compute(b, BinaryOp::kAdd, view.strides[rows], view.strides[columns]));
  for (const int64_t axis : {std::max(rows, columns), std::min(rows, columns)}) {
    view.sizes.erase(view.sizes.begin() + axis);
    view.strides.erase(view.strides.begin() + axis);
  }
  op.Return(view.Over(b, x));
}

// Moves square blocks of channels into the last two axes, or out of them.
void ShufflePixels(OpCall& op, bool into_space) {
  Builder& b = op.b;
  Value* x = op.Tensor(0);
  const int64_t factor = op.Int(1);
  const int64_t area = SaturatingMultiply(factor, factor);
  if (x->type.rank < 3 || area == 0 || area == kTooLarge) {
    return op.Return(b.Fail(BadModel("the pixels of {} cannot be shuffled by a factor of {}", x->type, factor)));
  }
  const Dims shape = ShapeOf(b, x);
  const int64_t batch_rank = x->type.rank - 3;
  const auto with_batch = [&](Dims sizes) {
    sizes.insert(sizes.begin(), shape.begin(), shape.begin() + batch_rank);
    return sizes;
  };
  const BinaryOp for_space = into_space ? BinaryOp::kMultiply : BinaryOp::kFloorDivide;
  const BinaryOp for_channels = into_space ? BinaryOp::kFloorDivide : BinaryOp::kMultiply;
  const Dim* in = &shape[batch_rank];
  const Dims out = {Compute(b, for_channels, in[0], area), Compute(b, for_space, in[1], factor),
                    Compute(b, for_space, in[2], factor)};
  const Dims blocks =
      into_space ? Dims{out[0], factor, factor, in[1], in[2]} : Dims{in[0], out[1], factor, out[2], factor};
  Axes order(batch_rank);
  std::iota(order.begin(), order.end(), 0);
  for (const int64_t axis : into_space ? Axes{0, 3, 1, 4, 2} : Axes{0, 2, 4, 1, 3}) order.push_back(batch_rank + axis);
  op.Return(Reshape(b, Permute(b, Reshape(b, x, with_batch(blocks)), order), with_batch(out)));
}

void LowerPixelShuffle(OpCall& op) { ShufflePixels(op, true); }

void LowerPixelUnshuffle(OpCall& op) { ShufflePixels(op, false); }

constexpr Operator kOperators[] = {
    {"aten::as_strided_copy.out", LowerAsStrided},
    {"aten::diagonal_copy.out", LowerDiagonal},
    {"aten::expand_copy.out", LowerExpand},
    {"aten::narrow_copy.out", LowerNarrow},
    {"aten::permute_copy.out", LowerPermute},
    {"aten::pixel_shuffle.out", LowerPixelShuffle},
    {"aten::pixel_unshuffle.out", LowerPixelUnshuffle},
    {"aten::select_copy.int_out", LowerSelect},
    {"aten::slice_copy.Tensor_out", LowerSlice},
    {"aten::squeeze_copy.dim_out", LowerSqueezeAxis},
    {"aten::squeeze_copy.dims_out", LowerSqueezeAxes},
    {"aten::squeeze_copy.out", LowerSqueezeAll},
    {"aten::t_copy.out", LowerT},
    {"aten::transpose_copy.int_out", LowerTranspose},
    {"aten::unfold_copy.out", LowerUnfold},
    {"aten::unsqueeze_copy.out", LowerUnsqueeze},
    {"aten::view_copy.out", LowerView},
};

}  // namespace

OperatorTable ViewOperators() { return Selected<kOperators>(); }

}  // namespace preheat
