// Operators that join, pad, repeat or reorder tensors.
#include <algorithm>

#include "kernels/common/elements.h"
#include "kernels/portable/positions.h"
#include "prepare/graph/evaluate.h"
#include "prepare/import/eager/known_values.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/operators/movement.h"

namespace preheat::eager {
namespace {

// Applies the decomposition in argument 1, whose variable is `x`, to each tensor in argument 0.
Datum LowerMap(CompositeCall& call) {
  const std::string decomposition = call.String(1);
  Data results;
  for (const Datum& item : call[0].items) results.push_back(call.Evaluate(decomposition, {{"x", item}}));
  return Datum::List(std::move(results));
}

Datum LowerBroadcastTensors(CompositeCall& call) {
  Builder& b = call.b;
  const Values tensors = RequiredTensors(call, 0);
  Value* all = b.Integer(0, DType::kBool);  // Only the shape of this tensor is used.
  for (Value* x : tensors) all = Binary(b, BinaryOp::kOr, all, Broadcast(b, b.Integer(0, DType::kBool), ShapeOf(b, x)));
  Data results;
  for (Value* x : tensors) results.push_back(Datum::Tensor(Broadcast(b, x, ShapeOf(b, all))));
  return Datum::List(std::move(results));
}

Datum LowerMeshgrid(CompositeCall& call) {
  const Values lines = RequiredTensors(call, 0);
  if (lines.size() > kMaxRank) return call.Fail(Unsupported("a grid cannot have {} axes", lines.size()));
  const bool swaps = call.argument_count() > 1 && call.String(1) == "xy" && lines.size() > 1;
  Data spread;
  for (size_t i = 0; i < lines.size(); ++i) {
    Dims sizes(lines.size(), 1);
    sizes[swaps && i < 2 ? 1 - i : i] = -1;
    spread.push_back(Datum::Tensor(Reshape(call.b, lines[i], sizes)));
  }
  return call.Evaluate("broadcast_tensors(spread)", {{"spread", Datum::List(std::move(spread))}});
}

Datum LowerCircularPad(CompositeCall& call) {
  const std::vector<int64_t> amounts = call.Ints(1);
  Datum x = call[0];
  for (size_t i = 0; i + 1 < amounts.size(); i += 2) {
    x = call.Evaluate(
        "kept = slice(x, d, before < 0 ? 0 - before : 0, after < 0 ? after : None); n = size(kept, d);"
        "index_select(kept, d, remainder(arange.start(before > 0 ? 0 - before : 0, after > 0 ? n + after : n), n))",
        {{"x", x},
         {"d", call.Integer(-1 - static_cast<int64_t>(i / 2))},
         {"before", call.Integer(amounts[i])},
         {"after", call.Integer(amounts[i + 1])}});
  }
  return x;
}

// Repeats each position of an axis, by broadcasting it over a new axis and merging the two.
Datum LowerRepeatEach(CompositeCall& call) {
  Builder& b = call.b;
  Value* x = call.IsNone(2) ? Flatten(b, call.Tensor(0)) : RaiseRank(b, call.Tensor(0), 1);
  const int64_t axis = call.IsNone(2) ? 0 : call.Axis(2, x);
  const Dim count = call.GetDim(1);
  if (count.known() && count.estimate < 0)
    call.Fail(BadModel("an element cannot be repeated {} times", count.estimate));
  if (!b.ok()) return call.Fail({});
  Dims sizes = ShapeOf(b, x);
  Dims spread = sizes;
  spread.insert(spread.begin() + axis + 1, count);
  sizes[axis] = Compute(b, BinaryOp::kMultiply, sizes[axis], count);
  return Datum::Tensor(Reshape(b, Broadcast(b, Unsqueeze(b, x, axis + 1), spread), sizes));
}

// Where a file does not limit the result of repeat_interleave, memory is planned for this many copies of each element.
constexpr int64_t kMostMeanRepeats = 16;

// Gives the sum of the counts of repeat_interleave.
Datum LowerTotalCount(CompositeCall& call) {
  Value* total = call.TensorFrom("sum(counts)");
  if (!call.b.ok()) return call.Fail({});
  if (const Value* constant = call.context().known != nullptr ? call.context().known->Constant(total) : nullptr) {
    const Expected<Evaluated> known = Evaluate(*constant);
    return known.ok() ? call.Integer(Load<int64_t>(known->tensor)) : call.Fail(known.error());
  }
  const int64_t given = call.context().size_limit;
  const int64_t limit = given > 0 ? given : SaturatingMultiply(call.Tensor(0)->type.ElementCount(), kMostMeanRepeats);
  total->estimate = Estimate{limit, static_cast<double>(limit), false};
  return Datum::Number(total);
}

Datum LowerRepeatedIndices(CompositeCall& call) {
  Dynamic<RepeatInterleaveAttributes> repeat;
  repeat.Set(repeat.total, call.GetDim(1));
  return Datum::Tensor(call.b.Add(kRepeatInterleave, {call.Tensor(0)}, repeat));
}

constexpr Definition kDefinitions[] = {
    {"own::map(tensors, decomposition)", LowerMap},
    {"cat concat concatenate(tensors, dim=0)", Shared{"cat.out", DTypeRule::kPromoted}},
    {"stack(tensors, dim=0)", Shared{"stack.out", DTypeRule::kPromoted}},
    {"hstack(tensors)", "cat(map(tensors, 'atleast_1d(x)'), rank(tensors[0]) > 1 ? 1 : 0)"},
    {"vstack row_stack(tensors)", "cat(map(tensors, 'atleast_2d(x)'))"},
    {"dstack(tensors)", "cat(map(tensors, 'atleast_3d(x)'), 2)"},
    {"column_stack(tensors)", "cat(map(tensors, 'rank(x) < 2 ? reshape(x, [-1, 1]) : x'), 1)"},
    {"block_diag(tensors)",
     "y = new_zeros(tensors[0], [0, 0]);"
     "loop(x, tensors, y, ("
     "  x = atleast_2d(x); cat([constant_pad_nd(y, [0, size(x, 1)]), constant_pad_nd(x, [size(y, 1), 0])])))"},
    {"_chunk_cat(tensors, dim, num_chunks)",
     "d = axis(tensors[0], dim); parts = [];"
     "cat(loop(x, tensors, parts, ("
     "  x = fitted_axis(x, d, (size(x, d) + num_chunks - 1) // num_chunks * num_chunks);"
     "  parts + [reshape(x, part(size(x), 0, d) + [num_chunks, -1])])), -1)"},
    {"cartesian_prod(tensors)", "len(tensors) == 1 ? tensors[0] : stack(map(meshgrid(tensors), 'flatten(x)'), 1)"},
    {"combinations(self, r=2, with_replacement=False)",
     "r == 0 ? new_zeros(self, [0]) : ("
     "  i = arange(size(self, 0)); is_rising = ones_like(i, bool);"
     "  is_next = with_replacement ? unsqueeze(i, 1) <= i : unsqueeze(i, 1) < i;"
     "  take(self, nonzero(loop(d, upto(r - 1), is_rising, unsqueeze(is_rising, -1) & is_next))))"},
    {"broadcast_tensors(tensors)", LowerBroadcastTensors, Sharing::kAlways},
    {"meshgrid(tensors)", LowerMeshgrid, Sharing::kAlways},
    {"meshgrid.indexing(tensors, indexing)", LowerMeshgrid, Sharing::kAlways},

    {"constant_pad_nd(self, pad, value=0)", Shared{"*.out"}},
    {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
     "replication_pad3d(self, padding)",
     Shared{"*.out"}},
    {"_pad_circular(self, pad)", LowerCircularPad},
    {"pad(self, pad, mode='constant', value=None)",
     "mode == 'constant' ? constant_pad_nd(self, pad, otherwise(value, 0)) :"
     "mode == 'reflect' ? reflection_pad2d(self, pad) : mode == 'replicate' ? replication_pad2d(self, pad) :"
     "mode == 'circular' ? _pad_circular(self, pad) : refuse('there is no such padding mode')"},

    // Truncates or zero-pads axis `dim` to size n.
    {"own::fitted_axis(x, dim, n)",
     "movedim.int(constant_pad_nd(movedim.int(x, dim, -1), [0, n - size(x, dim)]), -1, dim)"},
    {"repeat(self, repeats)", Shared{"*.out"}},
    {"tile(self, dims)", "repeat(self, len(dims) < rank(self) ? repeated(1, rank(self) - len(dims)) + dims : dims)"},
    {"repeat_interleave.self_int(self, repeats, dim=None, output_size=None)", LowerRepeatEach},
    {"own::total_count(counts)", LowerTotalCount},
    {"own::repeated_indices(counts, total)", LowerRepeatedIndices},
    {"repeat_interleave.Tensor(repeats, output_size=None)",
     "to(repeated_indices(repeats, output_size == None ? total_count(repeats) : output_size), dtype(repeats))"},
    {"repeat_interleave.self_Tensor(self, repeats, dim=None, output_size=None)",
     "x = dim == None ? flatten(self) : self; d = otherwise(dim, 0);"
     "same_size(numel(repeats), 1) ? repeat_interleave(x, number(repeats), d) :"
     "index_select(x, d, repeat_interleave.Tensor(repeats, output_size))"},

    {"flip(self, dims)", Shared{"*.out"}},
    {"fliplr(self)", "flip(self, [1])"},
    {"flipud(self)", "flip(self, [0])"},
    {"roll(self, shifts, dims=[])", Shared{"*.out"}},
    {"rot90(self, k=1, dims=[0,1])",
     "turns = k - k // 4 * 4; turns == 0 ? self : turns == 2 ? flip(self, dims) :"
     "transpose(flip(self, [dims[turns == 1 ? 1 : 0]]), dims[0], dims[1])"},
    {"tril triu(self, diagonal=0)", Shared{"*.out"}},
    {"diag_embed(self, offset=0, dim1=-2, dim2=-1)",
     "line = constant_pad_nd(self, offset < 0 ? [0, 0 - offset] : [offset, 0]); i = arange(size(line, -1));"
     "square = masked_fill(unsqueeze(line, -2), i - unsqueeze(i, 1) != offset, 0);"
     "movedim(square, [-2, -1], [dim1, dim2])"},
    {"diagflat(self, offset=0)", "diag_embed(flatten(self), offset)"},
    {"diag(self, diagonal=0)", "rank(self) == 1 ? diag_embed(self, diagonal) : diagonal(self, diagonal)"},
    {"pixel_shuffle pixel_unshuffle(self, factor)", Shared{"*.out"}},
    {"channel_shuffle native_channel_shuffle(self, groups)",
     "flatten(transpose(unflatten(self, 1, [groups, -1]), 1, 2), 1, 2)"},

    // Gives the positions that each tap of a sliding window reads along one axis, as [tap, window].
    {"own::taps(length, size, dilation, stride)",
     "unsqueeze(arange(size) * dilation, 1) + arange((length - (size - 1) * dilation - 1) // stride + 1) * stride"},
    // Gives the positions that each tap of a 2-D sliding window reads in a padded image that is flattened row by row.
    {"own::patches(height, width, size, dilation, stride)",
     "rows = taps(height, size[0], dilation[0], stride[0]); columns = taps(width, size[-1], dilation[-1], stride[-1]);"
     "flatten(unsqueeze(unsqueeze(rows * width, 1), -1) + unsqueeze(columns, 1))"},
    {"im2col(self, kernel_size, dilation, padding, stride)",
     "x = constant_pad_nd(self, [padding[-1], padding[-1], padding[0], padding[0]]);"
     "y = index_select(flatten(x, -2), -1, patches(size(x, -2), size(x, -1), kernel_size, dilation, stride));"
     "flatten(unflatten(y, -1, [kernel_size[0] * kernel_size[-1], -1]), -3, -2)"},
    {"col2im(self, output_size, kernel_size, dilation, padding, stride)",
     "h = output_size[0] + 2 * padding[0]; w = output_size[-1] + 2 * padding[-1];"
     "x = flatten(unflatten(self, -2, [-1, kernel_size[0] * kernel_size[-1]]), -2);"
     "blank = new_zeros(x, size(select(x, -1, 0)) + [h * w]);"
     "y = unflatten(index_add(blank, -1, patches(h, w, kernel_size, dilation, stride), x), -1, [h, w]);"
     "narrow(narrow(y, -2, padding[0], output_size[0]), -1, padding[-1], output_size[-1])"},
};

}  // namespace

Definitions RearrangingDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
