// Reductions, norms, sorts and running totals.
#include "kernels/portable/log_cumsum_exp.h"
#include "prepare/import/eager/operators/composite_call.h"

namespace preheat::eager {
namespace {

Datum LowerLogCumsumExp(CompositeCall& call) {
  Value* x = RaiseRank(call.b, call.Tensor(0), 1);
  Value* sums = call.b.Add(kLogCumsumExp, {x}, AxisAttributes{call.Axis(1, x)});
  return Datum::Tensor(call.Tensor(0)->type.rank == 0 ? Reshape(call.b, sums, {}) : sums);
}

constexpr Definition kDefinitions[] = {
    {"sum prod(self, dtype=None)", Shared{"*.out", DTypeRule::kTotal}},
    {"sum.dim_IntList(self, dim, keepdim=False, dtype=None)", Shared{"*.IntList_out", DTypeRule::kTotal}},
    {"prod.dim_int(self, dim, keepdim=False, dtype=None)", Shared{"*.int_out", DTypeRule::kTotal}},
    {"mean(self, dtype=None)", Shared{"*.dtype_out"}},
    {"mean.dim(self, dim, keepdim=False, dtype=None)", Shared{"*.out"}},
    {"sum_to_size(self, size)",
     "extra = rank(self) - len(size); y = self;"
     "y = loop(d, upto(rank(self)), y, (d < extra ? True : same_size(size[d - extra], 1)) ? total(y, d, True) : y);"
     "reshape(y, size)"},
    {"nansum(self, dim=None, keepdim=False, dtype=None)",
     "sum.dim_IntList(masked_fill(self, isnan(self), 0), dim, keepdim, dtype)"},
    {"nanmean(self, dim=None, keepdim=False, dtype=None)",
     "nansum(self, dim, keepdim, dtype) / sum.dim_IntList(self == self, dim, keepdim)"},
    {"count_nonzero count_nonzero.dim_IntList(self, dim=None)", "sum.dim_IntList(self != 0, dim)"},
    {"trace(self)", "sum(diagonal(self))"},
    {"logsumexp special_logsumexp(self, dim, keepdim=False)",
     "x = opmath(narrowed(self, self)); top = is_empty(x) ? sum.dim_IntList(x, dim, True) : amax(x, dim, True);"
     "top = masked_fill(top, isinf(top), 0); y = log(sum.dim_IntList(exp(x - top), dim, keepdim));"
     "narrowed(y + reshape_as(top, y), self)"},

    {"amax amin(self, dim=[], keepdim=False)", Shared{"*.out"}},
    {"aminmax(self, dim=None, keepdim=False) -> 2", Shared{"*.out"}},
    {"max min(self)", Shared{"*.unary_out"}},
    {"max.dim(self, dim, keepdim=False) -> 2", Shared{"*.dim_max", DTypeRule::kSameAndIndex}},
    {"min.dim(self, dim, keepdim=False) -> 2", Shared{"*.dim_min", DTypeRule::kSameAndIndex}},
    {"argmax argmin(self, dim=None, keepdim=False)", Shared{"*.out", DTypeRule::kIndex}},

    // `all` and `any` return u8 for a u8 input, and otherwise bool.
    {"own::every(self, dim, keepdim, dtype)", Shared{"all.dims_out"}},
    {"own::some(self, dim, keepdim, dtype)", Shared{"any.dims_out"}},
    {"all(self)", "all.dims(self)"},
    {"any(self)", "any.dims(self)"},
    {"all.dim all.dims(self, dim=None, keepdim=False)",
     "every(self, dim, keepdim, dtype(self) == uint8 ? uint8 : bool)"},
    {"any.dim any.dims(self, dim=None, keepdim=False)",
     "some(self, dim, keepdim, dtype(self) == uint8 ? uint8 : bool)"},
    {"allclose(self, other, rtol=1e-05, atol=1e-08, equal_nan=False)",
     "number(all(isclose(self, other, rtol, atol, equal_nan)))"},
    {"equal(self, other)", "same_sizes(self, other) ? number(all(self == other)) : False"},

    {"var.correction std.correction(self, dim=None, correction=None, keepdim=False)",
     Shared{"*.correction_out", DTypeRule::kReal}},
    {"var.dim std.dim(self, dim, unbiased=True, keepdim=False)", Shared{"*.out", DTypeRule::kReal}},
    {"var(self, unbiased=True)", "var.dim(self, None, unbiased)"},
    {"std(self, unbiased=True)", "std.dim(self, None, unbiased)"},
    {"var_mean.correction(self, dim=None, correction=None, keepdim=False) -> 2", Shared{"*.correction_out"}},
    {"var_mean.dim(self, dim, unbiased=True, keepdim=False) -> 2", Shared{"*.correction_out"}},
    {"var_mean(self, unbiased=True) -> 2", "var_mean.dim(self, None, unbiased)"},
    {"std_mean.correction(self, dim=None, correction=None, keepdim=False) -> 2",
     "[std.correction(self, dim, correction, keepdim), mean.dim(self, dim, keepdim)]"},
    {"std_mean.dim(self, dim, unbiased=True, keepdim=False) -> 2", "std_mean.correction(self, dim, unbiased, keepdim)"},
    {"std_mean(self, unbiased=True) -> 2", "std_mean.dim(self, None, unbiased)"},

    {"linalg_vector_norm(self, ord=2, dim=None, keepdim=False, dtype=None)", Shared{"*.out", DTypeRule::kReal}},
    {"norm.Scalar(self, p=2)", "linalg_vector_norm(self, p)"},
    {"norm.ScalarOpt_dtype(self, p, dtype)", "linalg_vector_norm(self, otherwise(p, 2), None, False, dtype)"},
    {"norm.ScalarOpt_dim(self, p, dim, keepdim=False)", "linalg_vector_norm(self, otherwise(p, 2), dim, keepdim)"},
    {"norm.ScalarOpt_dim_dtype(self, p, dim, keepdim, dtype)",
     "linalg_vector_norm(self, otherwise(p, 2), dim, keepdim, dtype)"},
    {"frobenius_norm(self)", "linalg_vector_norm(self)"},
    {"frobenius_norm.dim(self, dim, keepdim=False)", "linalg_vector_norm(self, 2, dim, keepdim)"},
    {"linalg_norm linalg_norm.ord_str(self, ord=None, dim=None, keepdim=False, dtype=None)",
     "ord != None & (dim ? len(dim) : rank(self)) == 2 ? linalg_matrix_norm(self, ord, dim ? dim :"
     "[0, 1], keepdim, dtype) :"
     "linalg_vector_norm(self, ord == None | ord == 'fro' ? 2 : ord, dim, keepdim, dtype)"},
    {"renorm(self, p, dim, maxnorm)",
     "n = norm_except_dim(self, p, axis(self, dim)); self * masked_fill(maxnorm / (n + 1e-7), n <= maxnorm, 1)"},
    {"norm_except_dim(v, pow=2, dim=0)",
     "dim == -1 ? norm(v, pow) : ("
     "  rows = reshape(transpose(v, 0, dim), [size(v, dim), -1]);"
     "  transpose(reshape(linalg_vector_norm(rows, pow, [1]), [-1] + repeated(1, rank(v) - 1)), 0, dim))"},
    {"_weight_norm(v, g, dim=0)", "v * (g / norm_except_dim(v, 2, dim))"},
    {"dist(self, other, p=2)", "norm(self - other, p)"},
    {"cdist _cdist_forward(x1, x2, p=2, compute_mode=None)", Shared{"_cdist_forward.out"}},
    {"pdist _pdist_forward(self, p=2)", Shared{"_pdist_forward.out"}},
    {"pairwise_distance(x1, x2, p=2, eps=1e-06, keepdim=False)", "linalg_vector_norm(x1 - x2 + eps, p, [-1], keepdim)"},
    {"own::unit(self, dim, eps)", "self / clamp_min(linalg_vector_norm(self, 2, [dim], True), eps)"},
    {"cosine_similarity(x1, x2, dim=1, eps=1e-08)",
     "both = broadcast_tensors([x1, x2]); sum.dim_IntList(unit(both[0], dim, eps) * unit(both[1], dim, eps), [dim])"},
    {"cumsum cumprod(self, dim, dtype=None)", Shared{"*.out", DTypeRule::kTotal}},
    {"logcumsumexp _logcumsumexp(self, dim)", LowerLogCumsumExp},
    {"cummax cummin(self, dim) -> 2", Shared{"*.out", DTypeRule::kSameAndIndex}},
    {"diff(self, n=1, dim=-1, prepend=None, append=None)",
     "x = cat((prepend ? [prepend] : []) + [self] + (append ? [append] : []), dim);"
     "n == 0 ? self : loop(i, upto(n), x, ("
     "  later = slice(x, dim, 1); earlier = slice(x, dim, 0, -1);"
     "  dtype(x) == bool ? later != earlier : later - earlier))"},
    {"sort(self, dim=-1, descending=False) -> 2", Shared{"*.values", DTypeRule::kSameAndIndex}},
    {"sort.stable(self, stable, dim=-1, descending=False) -> 2", Shared{"*.values_stable", DTypeRule::kSameAndIndex}},
    {"msort(self)", "sort(self, 0)[0]"},
    {"argsort(self, dim=-1, descending=False)", "sort(self, dim, descending)[1]"},
    {"argsort.stable(self, stable, dim=-1, descending=False)", "sort(self, dim, descending)[1]"},
    {"topk(self, k, dim=-1, largest=True, sorted=True) -> 2", Shared{"*.values", DTypeRule::kSameAndIndex}},
    {"own::search(sorted_sequence, self, out_int32, right, side, sorter)",
     Shared{"searchsorted.Tensor_out", DTypeRule::kIndex}},
    {"searchsorted.Tensor searchsorted.Scalar(sorted_sequence, self, out_int32=False, right=False, side=None, "
     "sorter=None)",
     "to(search(sorted_sequence, self, False, right, side, sorter), out_int32 ? int32 : int64)"},
    {"bucketize.Tensor bucketize.Scalar(self, boundaries, out_int32=False, right=False)",
     "searchsorted(boundaries, self, out_int32, right)"},
};

}  // namespace

Definitions ReductionDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
