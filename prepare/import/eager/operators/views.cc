// Operators whose results may share their input's elements.
#include <algorithm>
#include <numeric>

#include "kernels/portable/bitcast.h"
#include "kernels/portable/gather.h"
#include "prepare/graph/infer.h"
#include "prepare/import/eager/control.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/eager/operators/packed_sequences.h"
#include "prepare/import/operators/movement.h"

namespace preheat::eager {
namespace {

// A select at a run-time index becomes a gather, whose result keeps static sizes.
Datum LowerSelect(CompositeCall& call) {
  Value* x = call.Tensor(0);
  const int64_t axis = call.Axis(1, x);
  const Dim index = call.GetDim(2);
  if (const std::optional<int64_t> size = KnownFirstSize(x); size && index.Is(0)) {
    return Datum::Tensor(call.b.Integer(*size));
  }
  return Datum::Tensor(index.known() ? Select(call.b, x, axis, index)
                                     : call.b.Add(kGather, {x, index.value}, Indexing{axis, 0, 1}));
}

// If a slice's ends depend on data, the input's sizes are its upper bounds.
Datum LowerSlice(CompositeCall& call) {
  Datum part = InvokeShared(call, {"slice_copy.Tensor_out"});
  Value* x = call.Tensor(0);
  if (!call.b.ok() || part.value == x || part.value->type.is_static()) return part;
  TensorType bound = x->type;
  bound.dynamism = Dynamism::kBounded;
  Error error = Declare(*part.value, bound);
  return error.ok() ? part : call.Fail(std::move(error));
}

Datum LowerFlatten(CompositeCall& call) {
  Value* x = RaiseRank(call.b, call.Tensor(0), 1);
  const int64_t first = call.Axis(1, x);
  const int64_t last = call.Axis(2, x);
  if (first > last) call.Fail(BadModel("axis {} comes after axis {}", first, last));
  if (!call.b.ok() || first == last) return Datum::Tensor(x);
  Dims sizes = ShapeOf(call.b, x);
  for (int64_t axis = first + 1; axis <= last; ++axis) {
    sizes[first] = Compute(call.b, BinaryOp::kMultiply, sizes[first], sizes[axis]);
  }
  sizes.erase(sizes.begin() + first + 1, sizes.begin() + last + 1);
  return Datum::Tensor(Reshape(call.b, x, sizes));
}

Datum LowerUnflatten(CompositeCall& call) {
  Value* x = RaiseRank(call.b, call.Tensor(0), 1);
  const int64_t axis = call.Axis(1, x);
  const Dims parts = call.GetDims(2);
  if (!call.b.ok()) return call.Fail({});
  Dims sizes = ShapeOf(call.b, x);
  sizes.insert(sizes.erase(sizes.begin() + axis), parts.begin(), parts.end());
  return Datum::Tensor(Reshape(call.b, x, sizes));
}

Datum LowerBitcast(CompositeCall& call) {
  Value* x = call.Tensor(0);
  const DType dtype = call.ScalarType(1);
  return Datum::Tensor(dtype == x->type.dtype ? x : call.b.Add(kBitcast, {x}, CastAttributes{dtype}));
}

Datum LowerMoveAxes(CompositeCall& call) {
  Value* x = call.Tensor(0);
  const Axes from = call.Ints(1);
  const Axes to = call.Ints(2);
  if (from.size() != to.size()) return call.Fail(BadModel("{} axes cannot go to {} places", from.size(), to.size()));
  if (x->type.rank == 0) return call[0];
  Axes order(x->type.rank, -1);
  for (size_t i = 0; i < from.size(); ++i) {
    order[NormalizeAxis(call.b, to[i], x->type.rank)] = NormalizeAxis(call.b, from[i], x->type.rank);
  }
  for (int axis = 0; axis < x->type.rank; ++axis) {
    const auto vacant = std::find(order.begin(), order.end(), -1);
    if (vacant != order.end() && std::count(order.begin(), order.end(), axis) == 0) *vacant = axis;
  }
  return Datum::Tensor(Permute(call.b, x, order));
}

Datum LowerReverseAxes(CompositeCall& call) {
  Axes order(call.Tensor(0)->type.rank);
  std::iota(order.rbegin(), order.rend(), 0);
  return Datum::Tensor(Permute(call.b, call.Tensor(0), order));
}

// Splits `whole` at the positions `cuts` of axis `dim`, which is the last argument.
Datum Pieces(CompositeCall& call, const Datum& whole, const Dims& cuts) {
  Data pieces;
  for (size_t i = 0; i + 1 < cuts.size(); ++i) {
    pieces.push_back(
        call.Evaluate("slice(whole, dim, from, to)",
                      {{"whole", whole}, {"from", call.Integer(cuts[i])}, {"to", call.Integer(cuts[i + 1])}}));
  }
  return Datum::List(std::move(pieces));
}

// Returns the size of axis `dim`, which must be known while preparing because it decides the number of results.
int64_t KnownSize(CompositeCall& call) { return call.IntIn(call.Evaluate("size(self, dim)")); }

bool CheckCount(CompositeCall& call, int64_t count) {
  if (count < 0 || count > kMaxPieces) call.Fail(Unsupported("a tensor cannot be split into {} pieces", count));
  return call.b.ok();
}

Datum LowerSplit(CompositeCall& call) {
  const int64_t size = KnownSize(call);
  const int64_t length = std::min(call.Int(1), kMaxBytes);
  if (length < (size == 0 ? 0 : 1)) return call.Fail(BadModel("pieces cannot have a size of {}", length));
  const int64_t count = size == 0 ? 1 : (size + length - 1) / length;
  Dims cuts;
  for (int64_t i = 0; CheckCount(call, count) && i <= count; ++i) cuts.emplace_back(i * length);
  return Pieces(call, call[0], cuts);
}

Datum LowerSplitWithSizes(CompositeCall& call) {
  Dims cuts = {0};
  for (const Dim& length : call.GetDims(1)) {
    if (length.known() && length.estimate < 0) call.Fail(BadModel("a piece cannot have a size of {}", length.estimate));
    cuts.push_back(Compute(call.b, BinaryOp::kAdd, cuts.back(), length));
  }
  const Dim size = SizeOf(call.b, call.Tensor(0), call.Int(2));
  if (size.known() && cuts.back().known() && !cuts.back().Is(size.estimate)) {
    return call.Fail(BadModel("the pieces add up to {}, not {}", cuts.back().estimate, size.estimate));
  }
  return Pieces(call, call[0], cuts);
}

Datum LowerSplitEvenly(CompositeCall& call) {
  const int64_t size = KnownSize(call);
  const int64_t count = call.Int(1);
  if (count == 0) return call.Fail(BadModel("there must be at least one section"));
  Dims cuts;
  for (int64_t i = 0; CheckCount(call, count) && i <= count; ++i) {
    cuts.emplace_back(i * (size / count) + std::min(i, size % count));
  }
  return Pieces(call, call[0], cuts);
}

// The number of results is fixed, so a call fails if a dynamic size gives fewer pieces than `chunks`.
Datum LowerChunk(CompositeCall& call) {
  Builder& b = call.b;
  const int64_t count = call.Int(1);
  if (count < 1) return call.Fail(BadModel("there must be at least one chunk"));
  const Dim size = SizeOf(b, call.Tensor(0), call.Int(2));
  if (size.Is(0)) return LowerSplitEvenly(call);
  if (size.known()) return call.Evaluate("split.Tensor(self, (size(self, dim) - 1) // chunks + 1, dim)");
  if (!CheckCount(call, count)) return call.Fail({});
  const Dim length = Compute(b, BinaryOp::kFloorDivide, Compute(b, BinaryOp::kAdd, size, count - 1), count);
  Dims cuts = {0};
  for (int64_t i = 1; i < count; ++i) cuts.push_back(Compute(b, BinaryOp::kMultiply, length, i));
  Value* has_last =
      Binary(b, BinaryOp::kLess, b.Scalar(cuts.back()), b.Scalar(Compute(b, BinaryOp::kMaximum, size, 1)));
  Value* x = Require(b, call.Tensor(0), has_last, Format("the axis is too short for {} chunks", count));
  cuts.emplace_back(kEnd);
  return Pieces(call, Datum::Tensor(x), cuts);
}

// Cuts the last axis into equal parts. That axis comes from a layer's weights, so only the others may be dynamic.
Datum LowerCutGates(CompositeCall& call) {
  const TensorType& type = RaiseRank(call.b, call.Tensor(0), 1)->type;
  const int64_t size = type.sizes[type.rank - 1];
  const int64_t count = call.Int(1);
  if (size % count != 0) return call.Fail(BadModel("{} features cannot be {} gates", size, count));
  Dims cuts;
  for (int64_t i = 0; i <= count; ++i) cuts.emplace_back(i * (size / count));
  return Pieces(call, call[0], cuts);
}

Datum LowerSplitAt(CompositeCall& call) {
  Dims cuts = call.GetDims(1);
  cuts.insert(cuts.begin(), 0);
  cuts.emplace_back(kEnd);
  return Pieces(call, call[0], cuts);
}

Datum Unbind(CompositeCall& call, int64_t axis, int64_t count) {
  Data pieces;
  for (int64_t i = 0; CheckCount(call, count) && i < count; ++i) {
    pieces.push_back(Datum::Tensor(Select(call.b, call.Tensor(0), axis, i)));
  }
  return Datum::List(std::move(pieces));
}

Datum LowerUnbind(CompositeCall& call) { return Unbind(call, call.Int(1), KnownSize(call)); }

// Returns the columns of a matrix, of which only the number of rows may be dynamic.
Datum LowerColumns(CompositeCall& call) { return Unbind(call, 1, call.Tensor(0)->type.sizes[1]); }

constexpr Sharing kView = Sharing::kAlways;
constexpr Shared kConvert{"_to_copy.out"};

constexpr Definition kDefinitions[] = {
    {"view _unsafe_view(self, size)", Shared{"view_copy.out"}, kView},
    {"view.dtype(self, dtype)", LowerBitcast, kView},
    {"view_as(self, other)", "view(self, size(other))", kView},
    {"reshape(self, shape)", Shared{"view_copy.out"}, Sharing::kIfViewable},
    {"reshape_as(self, other)", "view(self, size(other))", Sharing::kIfViewable},
    {"flatten.using_ints(self, start_dim=0, end_dim=-1)", LowerFlatten, Sharing::kIfViewable},
    {"ravel(self)", "flatten(self)", Sharing::kIfViewable},
    {"unflatten.int(self, dim, sizes)", LowerUnflatten, kView},
    {"permute(self, dims)", Shared{"permute_copy.out"}, kView},
    {"transpose.int swapaxes swapdims(self, dim0, dim1)", Shared{"transpose_copy.int_out"}, kView},
    {"t(self)", Shared{"t_copy.out"}, kView},
    {"numpy_T numpy_T.a(self)", LowerReverseAxes, kView},
    {"mT mT.a(self)", "transpose(self, -2, -1)", kView},
    {"mH adjoint(self)", "conj(mT(self))", kView},
    {"matrix_H(self)", "conj(t(self))", kView},
    {"movedim.intlist moveaxis.intlist(self, source, destination)", LowerMoveAxes, kView},
    {"movedim.int moveaxis.int(self, source, destination)", "movedim(self, [source], [destination])", kView},
    {"expand(self, size, implicit=False)", Shared{"expand_copy.out"}, kView},
    {"broadcast_to(self, size)", "expand(self, size)", kView},
    {"expand_as(self, other)", "expand(self, size(other))", kView},
    {"unsqueeze(self, dim)", Shared{"unsqueeze_copy.out"}, kView},
    {"squeeze(self)", Shared{"squeeze_copy.out"}, kView},
    {"squeeze.dim(self, dim)", Shared{"squeeze_copy.dim_out"}, kView},
    {"squeeze.dims(self, dim)", Shared{"squeeze_copy.dims_out"}, kView},
    {"atleast_1d(self)", "rank(self) < 1 ? view(self, [1]) : self", kView},
    {"atleast_2d(self)", "rank(self) < 2 ? unsqueeze(atleast_1d(self), 0) : self", kView},
    {"atleast_3d(self)", "rank(self) < 3 ? unsqueeze(atleast_2d(self), -1) : self", kView},
    {"atleast_1d.Sequence(tensors)", "map(tensors, 'atleast_1d(x)')", kView},
    {"atleast_2d.Sequence(tensors)", "map(tensors, 'atleast_2d(x)')", kView},
    {"atleast_3d.Sequence(tensors)", "map(tensors, 'atleast_3d(x)')", kView},
    {"select.int(self, dim, index)", LowerSelect, kView},
    {"slice.Tensor(self, dim=0, start=None, end=None, step=1)", LowerSlice, kView},
    {"narrow(self, dim, start, length)", Shared{"narrow_copy.out"}, kView},
    {"narrow_copy(self, dim, start, length)", Shared{"*.out"}},
    {"narrow.Tensor(self, dim, start, length)", "narrow(self, dim, number(start), length)", kView},
    {"unfold(self, dimension, size, step)", Shared{"unfold_copy.out"}, kView},
    // These three take `self` for a row-major storage. tensor_call.cc passes the true storage in its place.
    {"as_strided(self, size, stride, storage_offset=None)", Shared{"*_copy.out"}, kView},
    {"as_strided_copy(self, size, stride, storage_offset=None)", Shared{"*.out"}},
    {"as_strided_scatter(self, src, size, stride, storage_offset=None)",
     "reshape_as(index_put(flatten(self), [as_strided(arange(numel(self)), size, stride, storage_offset)], src), "
     "self)"},
    {"diagonal(self, offset=0, dim1=0, dim2=1)", Shared{"diagonal_copy.out"}, kView},

    {"linalg_diagonal(A, offset=0, dim1=-2, dim2=-1)", "diagonal(A, offset, dim1, dim2)", kView},
    {"split.Tensor unsafe_split.Tensor(self, split_size, dim=0)", LowerSplit, kView},
    {"split split.sizes split_with_sizes unsafe_split_with_sizes(self, split_sizes, dim=0)", LowerSplitWithSizes,
     kView},
    {"chunk unsafe_chunk(self, chunks, dim=0)", LowerChunk, kView},
    {"tensor_split.sections(self, sections, dim=0)", LowerSplitEvenly, kView},
    {"tensor_split.indices(self, indices, dim=0)", LowerSplitAt, kView},
    {"hsplit.int(self, sections)", "tensor_split(self, sections, rank(self) > 1 ? 1 : 0)", kView},
    {"hsplit.array(self, indices)", "tensor_split.indices(self, indices, rank(self) > 1 ? 1 : 0)", kView},
    {"vsplit.int(self, sections)", "tensor_split(self, sections, 0)", kView},
    {"vsplit.array(self, indices)", "tensor_split.indices(self, indices, 0)", kView},
    {"dsplit.int(self, sections)", "tensor_split(self, sections, 2)", kView},
    {"dsplit.array(self, indices)", "tensor_split.indices(self, indices, 2)", kView},
    {"tensor_split.tensor_indices_or_sections(self, sections, dim=0)",
     "rank(sections) ? tensor_split.indices(self, map(unbind(sections), 'number(x)'), dim) : tensor_split(self, "
     "number(sections), dim)",
     kView},
    {"unbind.int(self, dim=0)", LowerUnbind, kView},
    {"own::columns(self)", LowerColumns},
    {"own::cut_gates(self, count, dim=-1)", LowerCutGates},

    // These give a copy where the operator without the suffix gives a view.
    {"view_copy(self, size)", Shared{"*.out"}},
    {"view_copy.dtype(self, dtype)", LowerBitcast},
    {"permute_copy(self, dims)", Shared{"*.out"}},
    {"transpose_copy.int(self, dim0, dim1)", Shared{"*.int_out"}},
    {"t_copy squeeze_copy alias_copy detach_copy lift_fresh_copy(self)", Shared{"*.out"}},
    {"expand_copy(self, size, implicit=False)", Shared{"*.out"}},
    {"unsqueeze_copy(self, dim)", Shared{"*.out"}},
    {"squeeze_copy.dim(self, dim)", Shared{"*.dim_out"}},
    {"squeeze_copy.dims(self, dim)", Shared{"*.dims_out"}},
    {"select_copy.int(self, dim, index)", LowerSelect},
    {"slice_copy.Tensor(self, dim=0, start=None, end=None, step=1)", LowerSlice},
    {"unfold_copy(self, dimension, size, step)", Shared{"*.out"}},
    {"diagonal_copy(self, offset=0, dim1=0, dim2=1)", Shared{"*.out"}},
    {"split_copy.Tensor(self, split_size, dim=0)", LowerSplit},
    {"split_with_sizes_copy(self, split_sizes, dim=0)", LowerSplitWithSizes},
    {"unbind_copy.int(self, dim=0)", LowerUnbind},
    {"_to_copy(self, dtype=None, layout=None, device=None, pin_memory=None, non_blocking=False, memory_format=None)",
     kConvert},

    {"alias detach lift_fresh positive resolve_conj resolve_neg cpu prim::data(self)", "self", kView},
    {"contiguous(self, memory_format=0)", "self", Sharing::kIfContiguous},
    {"clone(self, memory_format=None)", "self"},
    {"to.dtype(self, dtype, non_blocking=False, copy=False, memory_format=None)", kConvert, Sharing::kIfUnchanged},
    {"to.device(self, device, dtype, non_blocking=False, copy=False, memory_format=None)", kConvert,
     Sharing::kIfUnchanged},
    {"to.dtype_layout(self, dtype=None, layout=None, device=None, pin_memory=None, non_blocking=False, copy=False, "
     "memory_format=None)",
     kConvert, Sharing::kIfUnchanged},
    {"to.other(self, other, non_blocking=False, copy=False, memory_format=None)", "to(self, dtype(other))",
     Sharing::kIfUnchanged},
    {"to.prim_Device(self, device, dtype=None, non_blocking=False, copy=False)", kConvert, Sharing::kIfUnchanged},
    {"to.prim_dtype(self, dtype=None, non_blocking=False, copy=False)", kConvert, Sharing::kIfUnchanged},
    {"to.prim_other(self, non_blocking=False, copy=False)", "self", Sharing::kIfUnchanged},
    // Some decompositions leave these primitives of PyTorch's own in a graph.
    {"prims::convert_element_type(a, dtype)", "to(a, dtype)"},
    {"prims::copy_strided(a, stride)", "a"},
    {"prims::broadcast_in_dim(a, shape, broadcast_dimensions)",
     "spread = reshape(a, size(a) + repeated(1, len(shape) - rank(a)));"
     "expand(movedim(spread, upto(rank(a)), broadcast_dimensions), shape)",
     kView},
    {"type_as(self, other)", "to(self, dtype(other))", Sharing::kIfUnchanged},
    {"copy(self, src, non_blocking=False)", Shared{"copy.out"}},
    {"copy.Tensor copy.int copy.float(self, other)", Shared{"copy.out"}},
};

}  // namespace

Definitions ViewDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
