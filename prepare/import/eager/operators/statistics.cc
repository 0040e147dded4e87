// Operators that rank or count values: medians, quantiles, distinct values and histograms.
#include <algorithm>

#include "kernels/portable/counting.h"
#include "kernels/portable/sort.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/movement.h"

namespace preheat::eager {
namespace {

// Nothing but the data limits the length of bincount's result, so memory is planned for at least this many bins.
constexpr int64_t kLeastBoundOfBins = 4096;

Value* CountIntoBins(Builder& b, Value* indices, Value* weights, const Dim& length) {
  Dynamic<BincountAttributes> bincount;
  bincount.Set(bincount.length, length);
  return b.Add(kBincount, {indices, weights}, bincount);
}

Datum LowerTally(CompositeCall& call) {
  return Datum::Tensor(CountIntoBins(call.b, call.Tensor(0), call.OptionalTensor(2), call.GetDim(1)));
}

Datum LowerBincount(CompositeCall& call) {
  Builder& b = call.b;
  Value* x = TensorOfRank(call, 0, 1, 1);
  Value* weights = call.OptionalTensor(1);
  if (weights != nullptr && weights->type.dtype != DType::kF32) weights = Cast(b, weights, DType::kF64);
  const Dim least = call.GetDim(2);
  if (least.known() && least.estimate < 0) call.Fail(BadModel("there cannot be {} bins", least.estimate));
  const bool may_be_empty = !x->type.is_static() || x->type.ElementCount() == 0;
  Value* top = call.TensorFrom(may_be_empty ? "max(constant_pad_nd(to(self, int64), [0, 1], -1))" : "max(self)");
  // A negative element needs a bin too, or the kernel would not run and so not refuse it.
  Dim length = Compute(b, BinaryOp::kAdd, Dim::Of(Cast(b, top, DType::kI64)), 1);
  length = Compute(b, BinaryOp::kMaximum, length, Compute(b, BinaryOp::kMinimum, SizeOf(b, x, 0), 1));
  length = Compute(b, BinaryOp::kMaximum, length, least);
  length.estimate = std::max({least.estimate, x->type.ElementCount(), kLeastBoundOfBins});
  return Datum::Tensor(CountIntoBins(b, x, weights, length));
}

Datum LowerRunEdges(CompositeCall& call) { return Datum::Tensor(call.b.Add(kRunEdges, {call.Tensor(0)})); }

// Returns the indices that sort the rows of a matrix. A loop sorts stably by each column, from the last to the first.
Datum LowerRowOrder(CompositeCall& call) {
  Builder& b = call.b;
  Value* rows = TensorOfRank(call, 0, 2, 2);
  Value* unsorted = Iota(b, 0, SizeOf(b, rows, 0));
  const Dim columns = SizeOf(b, rows, 1);
  const Dim last = Compute(b, BinaryOp::kSubtract, columns, 1);
  if (!b.ok()) return call.Fail({});
  Node& loop = b.BeginLoop(b.Scalar(columns), {unsorted}, {unsorted->type});
  const Values parameters = loop.regions[0]->parameters;
  b.AppendTo(*loop.regions[0]);
  Value* column = Take(b, rows, 1, Binary(b, BinaryOp::kSubtract, b.Scalar(last), parameters[0]));
  const Values sorted = b.AddAll(kSort, {Take(b, column, 0, parameters[1])}, SortAttributes{0, 0, -1});
  b.Yield({Take(b, parameters[1], 0, sorted[1])});
  return Datum::Tensor(b.Finish(loop)[0]);
}

#define PREHEAT_QUANTILE "(self, q, dim=None, keepdim=False, interpolation='linear')"

constexpr Definition kDefinitions[] = {
    {"own::at(self, dim, position, keepdim)",
     "rank(self) == 0 ? self : keepdim ? narrow(self, dim, position, 1) : select(self, dim, position)"},
    {"kthvalue(self, k, dim=-1, keepdim=False) -> 2",
     "least = topk(self, k, dim, False); [at(least[0], dim, k - 1, keepdim), at(least[1], dim, k - 1, keepdim)]"},
    // NaN sorts last, and the median of any row that contains NaN is NaN.
    {"median.dim(self, dim, keepdim=False) -> 2",
     "middle = kthvalue(self, (size(self, dim) + 1) // 2, dim, keepdim); top = max.dim(self, dim, keepdim);"
     "[where.self(isnan(top[0]), top[0], middle[0]), where.self(isnan(top[0]), top[1], middle[1])]"},
    {"median(self)", "median.dim(never_empty(self, is_float(self) ? nan : 0), 0)[0]"},

    // Sorts along `dim`, which becomes the last axis. `picked` takes one position from each such row.
    {"own::sorted_rows(self, dim) -> 2", "sort(movedim.int(atleast_1d(self), dim, -1))"},
    {"own::picked(rows, position, self, dim, keepdim)",
     "y = gather(rows, -1, position); rank(self) * keepdim ? movedim.int(y, -1, dim) : select(y, -1, 0)"},
    {"own::last_number(rows)", "clamp_min(sum.dim_IntList(rows == rows, [-1], True) - 1, 0)"},
    {"nanmedian.dim(self, dim, keepdim=False) -> 2",
     "s = sorted_rows(self, dim); middle = last_number(s[0]) // 2;"
     "[picked(s[0], middle, self, dim, keepdim), picked(s[1], middle, self, dim, keepdim)]"},
    {"nanmedian(self)", "nanmedian.dim(never_empty(self, is_float(self) ? nan : 0), 0)[0]"},
    // The mode is the element that is furthest from the start of its run of equal elements.
    {"mode(self, dim=-1, keepdim=False) -> 2",
     "s = sorted_rows(self, dim); i = arange(size(s[0], -1), int32);"
     "best = argmax(i - cummax(where.self(s[0] != roll(s[0], [1], [-1]), i, 0), -1)[0], -1, True);"
     "[picked(s[0], best, self, dim, keepdim), picked(s[1], best, self, dim, keepdim)]"},

    // Reads sorted rows at positions that need not be whole.
    {"own::between(rows, positions, how)",
     "low = gather(rows, -1, to(positions, int64)); high = gather(rows, -1, to(ceil(positions), int64));"
     "how == 'lower' ? low : how == 'higher' ? high : how == 'nearest' ? gather(rows, -1, to(round(positions), int64)) "
     ":"
     "how == 'midpoint' ? lerp(low, high, 0.5) : how == 'linear' ? lerp(low, high, frac(positions)) :"
     "refuse('there is no such interpolation')"},
    {"own::quantiles(self, q, dim, keepdim, interpolation, skips_nan)",
     "rows = dim == None ? sort(flatten(self))[0] : sorted_rows(self, dim)[0]; last = size(rows, -1) - 1;"
     "p = checked(flatten(q), logical_and(q >= 0, q <= 1), 'a quantile must be between 0 and 1');"
     "positions = skips_nan ? p * last_number(rows) : where.self(isnan(narrow(rows, -1, last, 1)), last, p * last);"
     "y = movedim.int(between(rows, positions, interpolation), -1, 0);"
     "y = rank(self) * keepdim == 0 ? y : dim == None ? reshape(y, [-1] + repeated(1, rank(self))) :"
     "  unsqueeze(y, axis(self, dim) + 1);"
     "rank(q) ? y : select(y, 0, 0)"},
    {"quantile" PREHEAT_QUANTILE, "quantiles(self, q, dim, keepdim, interpolation, False)"},
    {"nanquantile" PREHEAT_QUANTILE, "quantiles(self, q, dim, keepdim, interpolation, True)"},
    {"quantile.scalar" PREHEAT_QUANTILE, "quantile(self, new_full(self, [], q), dim, keepdim, interpolation)"},
    {"nanquantile.scalar" PREHEAT_QUANTILE, "nanquantile(self, new_full(self, [], q), dim, keepdim, interpolation)"},

    // The distinct values are always sorted, as on PyTorch's CPU.
    {"own::run_edges(rows)", LowerRunEdges},
    {"own::row_order(rows)", LowerRowOrder},
    {"own::as_rows(self, dim)", "flatten(unsqueeze(movedim.int(self, dim, 0), -1), 1)"},
    {"own::unsorted(values, order)", "scatter(zeros_like(values), 0, order, values)"},
    {"own::if_wanted(self, wanted)", "wanted ? self : new_zeros(self, [0])"},
    {"unique_dim_consecutive(self, dim, return_inverse=False, return_counts=False) -> 3",
     "edges = run_edges(as_rows(self, dim)); starts = slice(edges, 0, 0, -1); ends = slice(edges, 0, 1);"
     "is_start = scatter.value(new_zeros(edges, [size(self, dim) + 1]), 0, ends, 1);"
     "[index_select(self, dim, starts), cumsum(slice(is_start, 0, 0, -1), 0), ends - starts]"},
    {"unique_consecutive(self, return_inverse=False, return_counts=False, dim=None) -> 3",
     "dim != None ? unique_dim_consecutive(self, dim) : (u = unique_dim_consecutive(flatten(self), 0);"
     "  [u[0], if_wanted(reshape_as(u[1], self), return_inverse), if_wanted(u[2], return_counts)])"},
    {"unique_dim(self, dim, sorted=True, return_inverse=False, return_counts=False) -> 3",
     "order = row_order(as_rows(self, dim)); u = unique_dim_consecutive(index_select(self, dim, order), dim);"
     "[u[0], unsorted(u[1], order), u[2]]"},
    {"_unique2(self, sorted=True, return_inverse=False, return_counts=False) -> 3",
     "s = sort(flatten(self)); u = unique_dim_consecutive(s[0], 0);"
     "[u[0], if_wanted(reshape_as(unsorted(u[1], s[1]), self), return_inverse), if_wanted(u[2], return_counts)]"},
    {"_unique(self, sorted=True, return_inverse=False) -> 2",
     "u = _unique2(self, sorted, return_inverse); [u[0], u[1]]"},

    {"own::tally(indices, length, weights=None)", LowerTally},
    {"bincount(self, weights=None, minlength=0)", LowerBincount},
    // A histogram's range is that of the elements unless one is given, and is widened by `margin` if it is a point.
    {"own::histogram_range(x, range, margin) -> 2",
     "given = otherwise(range, [0, 0]);"
     "ends = len(given) != 2 ? refuse('a range has two ends') :"
     "  (range != None) + is_empty(x) ? [new_full(x, [], given[0]), new_full(x, [], given[1])] : aminmax(x);"
     "extra = to(ends[0] == ends[1], dtype(x)) * margin; low = ends[0] - extra; high = ends[1] + extra;"
     "[low, checked(high, logical_and(isfinite(high - low), low < high), 'the range is empty or not finite')]"},
    // Elements outside of the range go to one more bin, which is dropped.
    {"histc(self, bins=100, min=0, max=0)",
     "x = flatten(self); ends = histogram_range(never_empty(x, 0), min == max ? None : [min, max], 1);"
     "low = ends[0]; high = ends[1];"
     "place = to((x - low) * bins / (high - low), dtype(x) == float64 ? float64 : float32);"
     "bin = where.self(clamp(x, low, high) == x, clamp_max(place, bins - 1), bins);"
     "to(narrow(tally(to(bin, int32), bins + 1), 0, 0, bins), dtype(self))"},
    {"histogram.bins_tensor(self, bins, weight=None, density=False) -> 2",
     "x = flatten(self); n = size(bins, 0) - 1; bin = searchsorted(bins, x, False, True) - to(x == select(bins, 0, n), "
     "int64);"
     "counts = to(narrow(tally(bin, n + 2, weight ? to(flatten(weight), float64) : None), 0, 1, n), dtype(self));"
     "[density ? counts / sum(counts) / diff(bins) : counts, bins]"},
    {"histogram.bin_ct(self, bins=100, range=None, weight=None, density=False) -> 2",
     "ends = histogram_range(self, is_empty(self) * (range == None) ? [0, 1] : range, 0.5);"
     "histogram(self, linspace(number(ends[0]), number(ends[1]), bins + 1, dtype(self)), weight, density)"},
    // The last bin holds its right edge too. A point outside the bins adds nothing.
    {"_histogramdd_from_bin_tensors(self, bins, weight=None, density=False)",
     "points = reshape(self, [-1, len(bins)]);"
     "mass = weight ? flatten(wide(weight)) : ones([size(points, 0)], float64);"
     "bin = 0; volume = wide(1);"
     "r = loop(d, upto(len(bins)), [bin, mass, volume], ("
     "  x = select(points, 1, d); edges = bins[d]; n = size(edges, 0) - 1;"
     "  [bin * n + clamp(searchsorted(edges, x, False, True) - 1, 0, n - 1),"
     "   where.self(x >= select(edges, 0, 0) & x <= select(edges, 0, -1), mass, 0),"
     "     unsqueeze(volume, -1) * diff(edges)]));"
     "y = put(zeros_like(r[2]), r[0], r[1], True); narrowed(density ? y / sum(y) / r[2] : y, self)"},
    {"_histogramdd_bin_edges(self, bins, range=None, weight=None, density=False)",
     "points = reshape(self, [-1, len(bins)]); all = [];"
     "loop(d, upto(len(bins)), all, ("
     "  given = range ? part(range, 2 * d, 2 * d + 2) : is_empty(self) ? [0, 1] : None;"
     "  ends = histogram_range(select(points, 1, d), given, 0.5);"
     "  all + [linspace(ends[0], ends[1], bins[d] + 1, dtype(self))]))"},
    {"_histogramdd_from_bin_cts(self, bins, range=None, weight=None, density=False)",
     "histogramdd(self, bins, range, weight, density)[0]"},
    {"histogramdd.TensorList_bins(self, bins, range=None, weight=None, density=False) -> 2",
     "[_histogramdd_from_bin_tensors(self, bins, weight, density), bins]"},
    {"histogramdd(self, bins, range=None, weight=None, density=False) -> 2",
     "histogramdd.TensorList_bins(self, _histogramdd_bin_edges(self, bins, range), None, weight, density)"},
    {"histogramdd.int_bins(self, bins, range=None, weight=None, density=False) -> 2",
     "histogramdd(self, repeated(bins, size(self, -1)), range, weight, density)"},
};

}  // namespace

Definitions StatisticsDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
