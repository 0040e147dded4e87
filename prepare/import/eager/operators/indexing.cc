// Operators that read or write the elements that indices or masks name.
#include "prepare/import/eager/operators/definition.h"

namespace preheat::eager {
namespace {

constexpr Definition kDefinitions[] = {
    {"index.Tensor index.Tensor_hacked_twin index.list_Tensor _unsafe_index.Tensor(self, indices)",
     Shared{"index.Tensor_out"}},
    {"index_put index_put.hacked_twin _unsafe_index_put(self, indices, values, accumulate=False)",
     Shared{"index_put.out"}},
    {"_index_put_impl _index_put_impl.hacked_twin(self, indices, values, accumulate=False, unsafe=False)",
     Shared{"index_put.out"}},
    {"index_select(self, dim, index)", Shared{"*.out"}},
    // A needless reshape would keep a cache from being updated in place.
    {"own::put_along(self, dim, index, values, accumulate)",
     "y = index_put(atleast_1d(self), repeated(None, axis(self, dim)) + [flatten(index)], values, accumulate);"
     "rank(self) ? y : reshape(y, [])"},
    {"index_add(self, dim, index, source, alpha=1)",
     "put_along(self, dim, index, alpha == 1 ? source : source * alpha, True)"},
    {"index_reduce(self, dim, index, source, reduce, include_self=True)", Shared{"*.out"}},
    {"index_copy(self, dim, index, source)", "put_along(self, dim, index, source, False)"},
    {"index_fill.int_Scalar(self, dim, index, value)", "put_along(self, dim, index, new_full(self, [], value), False)"},
    {"index_fill.int_Tensor(self, dim, index, value)", "put_along(self, dim, index, value, False)"},
    {"take(self, index)", "index(flatten(self), [index])"},
    {"put(self, index, source, accumulate=False)",
     "reshape(index_put(flatten(self), [flatten(index)], flatten(source), accumulate), size(self))"},
    // Clamps each index to its axis, since a masked one may be out of range.
    {"own::in_range(self, indices)",
     "all = [];"
     "loop(d, upto(len(indices)), all, all + [indices[d] ? clamp(indices[d], 0 - size(self, d), size(self, d) - 1) :"
     "None])"},
    {"_unsafe_masked_index(self, mask, indices, fill)",
     "masked_fill(index(self, in_range(self, indices)), logical_not(mask), fill)"},
    {"_unsafe_masked_index_put_accumulate(self, mask, indices, values)",
     "index_put(self, in_range(self, indices), masked_fill(values, logical_not(mask), 0), True)"},
    {"gather(self, dim, index, sparse_grad=False)", Shared{"*.out"}},
    {"take_along_dim(self, indices, dim=None)",
     "dim == None ? take(self, flatten(indices)) : ("
     "  x = movedim.int(self, dim, -1); i = movedim.int(indices % size(self, dim), dim, -1);"
     "  rows = size(broadcast_tensors([select(x, -1, 0), sum.dim_IntList(i, [-1])])[0]);"
     "  movedim.int(gather(expand(x, rows + [-1]), -1, expand(i, rows + [-1])), -1, dim))"},
    {"scatter.src(self, dim, index, src)", Shared{"*.src_out"}},
    {"scatter.value(self, dim, index, value)", Shared{"*.value_out"}},
    {"scatter_add(self, dim, index, src)", Shared{"*.out"}},
    {"scatter_reduce.two(self, dim, index, src, reduce, include_self=True)", Shared{"*.two_out"}},
    {"scatter.reduce(self, dim, index, src, reduce)",
     "scatter_reduce(self, dim, index, src, reduce == 'add' ? 'sum' : reduce == 'multiply' ? 'prod' : reduce)"},
    {"scatter.value_reduce(self, dim, index, value, reduce)",
     "scatter.reduce(self, dim, index, new_full(self, size(index), value), reduce)"},
    {"select_scatter(self, src, dim, index)", Shared{"*.out"}},
    {"slice_scatter(self, src, dim=0, start=None, end=None, step=1)", Shared{"*.out"}},
    {"diagonal_scatter(self, src, offset=0, dim1=0, dim2=1)",
     "put(self, diagonal(reshape(arange(numel(self)), size(self)), offset, dim1, dim2), to(src, dtype(self)))"},
    {"masked_select(self, mask)", Shared{"*.out"}},
    {"masked_scatter(self, mask, source)", Shared{"*.out"}},
    {"nonzero argwhere(self)", Shared{"nonzero.out", DTypeRule::kIndex}},
    {"where nonzero_numpy(condition)", "columns(nonzero(atleast_1d(condition)))"},
    {"nonzero_static(self, size, fill_value=-1)",
     "found = unsqueeze(searchsorted(cumsum(flatten(self != 0), 0), arange(size) + 1), 1);"
     "sizes = clamp_min(tensor(size(self), int64), 1); strides = flip(cumprod(flip(sizes, [0]), 0), [0]) // sizes;"
     "masked_fill(found // strides % sizes, found == numel(self), fill_value)"},
    {"one_hot(self, num_classes=-1)",
     "num_classes < 0 ? refuse('one_hot needs its number of classes') :"
     "scatter.value(new_zeros(self, size(self) + [num_classes]), -1, unsqueeze(self, -1), 1)"},
    {"isin.Tensor_Tensor isin.Tensor_Scalar isin.Scalar_Tensor(elements, test_elements, assume_unique=False, "
     "invert=False)",
     "t = result_type(elements, test_elements);"
     "any.dim(unsqueeze(tensor(elements, t), -1) == flatten(tensor(test_elements, t)), -1) != invert"},

    // Elements that belong to no segment go to one more, which is dropped.
    {"segment_reduce(data, reduce, lengths=None, indices=None, offsets=None, axis=0, unsafe=False, initial=None)",
     "d = axis(data, axis); edges = to(lengths ? constant_pad_nd(cumsum(lengths, -1), [1, 0]) : offsets, int64);"
     "count = size(edges, -1) - 1; inner = part(size(data), d + 1, rank(data)); outer = part(size(data), 0, d);"
     "edges = loop(i, upto(d), edges, narrow(edges, i, 0, outer[i]));"
     "found = searchsorted(edges, expand(arange(size(data, d)), outer + [-1]), False, True) - 1;"
     "found = reshape(masked_fill(found, found < 0, count), size(found) + repeated(1, len(inner)));"
     "start = otherwise(initial, reduce == 'max' ? 0 - inf : reduce == 'min' ? inf : reduce == 'prod' ? 1 : 0);"
     "how = reduce == 'max' ? 'amax' : reduce == 'min' ? 'amin' : reduce == 'mean' ? 'sum' : reduce;"
     "y = new_full(opmath(data), outer + [count + 1] + inner, start);"
     "y = narrow(scatter_reduce(y, d, expand_as(found, data), opmath(data), how), d, 0, count);"
     "n = reshape(diff(edges), outer + [count] + repeated(1, len(inner)));"
     "narrowed(reduce == 'mean' ? y / (initial == None ? n : clamp_min(n, 1)) : y, data)"},
    {"embedding(weight, indices, padding_idx=-1, scale_grad_by_freq=False, sparse=False)", Shared{"*.out"}},
    // Reduces `rows` by sum (0), mean (1) or maximum (2). Rows that are left out go to one more bag, which is dropped.
    {"own::bags(rows, offsets, mode, weights, include_last_offset, left_out=None)",
     "count = size(offsets, 0) - include_last_offset;"
     "bag = searchsorted(to(offsets, int64), arange(size(rows, 0)), False, True) - 1;"
     "bag = left_out ? masked_fill(bag, left_out, count) : bag;"
     "rows = weights ? rows * unsqueeze(weights, 1) : rows;"
     "blank = new_zeros(rows, [count + 1, size(rows, 1)]);"
     "narrow(mode == 0 ? index_add(blank, 0, bag, rows) :"
     "  index_reduce(blank, 0, bag, rows, mode == 1 ? 'mean' : 'amax', False),"
     "  0, 0, count)"},
    // Only the first result is computed, because the others serve only the backward pass.
    {"embedding_bag.padding_idx(weight, indices, offsets, scale_grad_by_freq, mode, sparse, per_sample_weights, "
     "include_last_offset, padding_idx) -> 4",
     "pads = padding_idx == None ? None : indices == padding_idx + (padding_idx < 0) * size(weight, 0);"
     "[bags(embedding(weight, indices), offsets, mode, per_sample_weights, include_last_offset, pads), None, None, "
     "None]"},
    {"embedding_bag(weight, indices, offsets, scale_grad_by_freq=False, mode=0, sparse=False, per_sample_weights=None, "
     "include_last_offset=False) -> 4",
     "embedding_bag.padding_idx(weight, indices, offsets, False, mode, False, per_sample_weights, include_last_offset,"
     "  None)"},
    {"_embedding_bag _embedding_bag_forward_only(weight, indices, offsets, scale_grad_by_freq=False, mode=0, "
     "sparse=False, per_sample_weights=None, include_last_offset=False, padding_idx=-1) -> 4",
     "embedding_bag.padding_idx(weight, indices, offsets, False, mode, False, per_sample_weights, include_last_offset,"
     "  padding_idx < 0 ? None : padding_idx)"},
};

}  // namespace

Definitions IndexingDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
