// Operators that work along one axis in order: sorts, searches, extrema with their indices, and running totals.
#include "kernels/portable/accumulate.h"
#include "kernels/portable/sort.h"
#include "prepare/import/operators/complex.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

// Returns argument 0 with a rank of at least 1. A scalar counts as one element, and RestoreRank makes its results
// scalars again.
Value* AsLines(OpCall& call) { return RaiseRank(call.b, call.Tensor(0), 1); }
Value* RestoreRank(OpCall& call, Value* result) {
  return call.Tensor(0)->type.rank == 0 ? Select(call.b, result, 0, 0) : result;
}

void ReturnValuesAndIndices(OpCall& call, const Values& results) {
  for (const size_t i : {0, 1}) call.Return(RestoreRank(call, results[i]));
}

void LowerSortFrom(OpCall& call, size_t axis) {
  Value* x = AsLines(call);
  const SortAttributes sort{call.Axis(axis, x), call.Bool(axis + 1) ? 1 : 0, -1};
  ReturnValuesAndIndices(call, call.b.AddAll(kSort, {x}, sort));
}

void LowerSort(OpCall& call) { LowerSortFrom(call, 1); }
void LowerStableSort(OpCall& call) { LowerSortFrom(call, 2); }

void LowerTopK(OpCall& call) {
  Value* x = AsLines(call);
  const Dim count = call.GetDim(1);
  if (count.known() && count.estimate < 0) call.b.Fail(BadModel("cannot take {} elements", count.estimate));
  Dynamic<SortAttributes> sort;
  sort.axis = call.Axis(2, x);
  sort.descending = call.Bool(3) ? 1 : 0;
  sort.Set(sort.count, count);
  // The count depends on data, so only the axis's size bounds it.
  if (!count.known() && !count.value->estimate) sort.count = -1;
  ReturnValuesAndIndices(call, call.b.AddAll(kSort, {x}, sort));
}

// Returns the extreme values and their indices. Argument 1 is the axis, or None for the flattened tensor.
Values Extremum(OpCall& call, bool largest) {
  Builder& b = call.b;
  const int rank = call.Tensor(0)->type.rank;
  const bool flattened = call.IsNone(1) || rank == 0;
  Value* x = flattened ? Reshape(b, call.Tensor(0), {-1}) : call.Tensor(0);
  const int64_t axis = call.IsNone(1) ? 0 : call.Axis(1, x);
  Values results = b.AddAll(kExtremum, {x}, ExtremumAttributes{axis, largest ? 1 : 0, 0});
  for (const size_t i : {0, 1}) {
    if (flattened) {
      results[i] = Reshape(b, results[i], Dims(call.Bool(2) ? rank : 0, 1));
    } else if (!call.Bool(2)) {
      results[i] = Select(b, results[i], axis, 0);
    }
  }
  return results;
}

template <bool kLargest>
void IndexOfExtremum(OpCall& call) {
  call.Return(Extremum(call, kLargest)[1]);
}

template <bool kLargest>
void ExtremumWithIndex(OpCall& call) {
  const Values results = Extremum(call, kLargest);
  for (const size_t i : {0, 1}) call.Return(results[i]);
}

template <bool kLargest>
void RunningExtremum(OpCall& call) {
  Value* x = AsLines(call);
  ReturnValuesAndIndices(call, call.b.AddAll(kExtremum, {x}, ExtremumAttributes{call.Axis(1, x), kLargest ? 1 : 0, 1}));
}

template <bool kMultiply>
void Accumulate(OpCall& call) {
  Value* x = Convert(call.b, AsLines(call), ResultType(call));
  const AccumulateAttributes attributes{call.Axis(1, x), kMultiply ? 1 : 0};
  const auto accumulate = [&](Value* part) { return call.b.Add(kAccumulate, {part}, attributes); };
  call.Return(RestoreRank(call, kMultiply ? accumulate(x) : MapParts(call.b, x, accumulate)));
}

void ReturnPlaces(OpCall& call, Value* sorted, const Operand& values, bool right) {
  Builder& b = call.b;
  const DType dtype = CommonType({Operand{sorted}, values});
  sorted = Convert(b, sorted, dtype);
  Value* places = b.Add(kSearch, {sorted, Convert(b, values.value, dtype)}, SearchAttributes{right ? 1 : 0});
  call.Return(Cast(b, places, ResultType(call)));
}

void LowerBucketize(OpCall& call) { ReturnPlaces(call, call.Tensor(1), Operand::Of(call, 0), call.Bool(3)); }

void LowerSearchSorted(OpCall& call) {
  Value* sorted = call.Tensor(0);
  // Argument 5, `sorter`, holds the indices that sort the sequence, so sorting it here is equivalent.
  if (!call.IsNone(5)) sorted = call.b.Add(kSort, {sorted}, SortAttributes{sorted->type.rank - 1, 0, -1});
  ReturnPlaces(call, sorted, Operand::Of(call, 1), call.Bool(3) || (!call.IsNone(4) && call.String(4) == "right"));
}

constexpr Operator kOperators[] = {
    {"aten::argmax.out", IndexOfExtremum<true>},
    {"aten::argmin.out", IndexOfExtremum<false>},
    {"aten::bucketize.Scalar_out", LowerBucketize},
    {"aten::bucketize.Tensor_out", LowerBucketize},
    {"aten::cummax.out", RunningExtremum<true>},
    {"aten::cummin.out", RunningExtremum<false>},
    {"aten::cumprod.out", Accumulate<true>},
    {"aten::cumsum.out", Accumulate<false>},
    {"aten::max.dim_max", ExtremumWithIndex<true>},
    {"aten::min.dim_min", ExtremumWithIndex<false>},
    {"aten::searchsorted.Scalar_out", LowerSearchSorted},
    {"aten::searchsorted.Tensor_out", LowerSearchSorted},
    {"aten::sort.values", LowerSort},
    {"aten::sort.values_stable", LowerStableSort},
    {"aten::topk.values", LowerTopK},
};

}  // namespace

OperatorTable SortingOperators() { return Selected<kOperators>(); }

}  // namespace preheat
