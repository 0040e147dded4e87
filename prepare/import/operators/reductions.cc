// Reductions over any set of axes, norms and distances.
#include <cmath>
#include <numeric>

#include "kernels/portable/distance.h"
#include "prepare/import/operators/complex.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

// The axes of argument 0 that are reduced, and whether they remain with size 1.
struct Extent {
  Axes axes;
  bool keep_axes = false;
};

Extent Everything(OpCall& call) {
  Axes axes(call.Tensor(0)->type.rank);
  std::iota(axes.begin(), axes.end(), 0);
  return {axes};
}

// Reads the reduced axes from an argument that is one axis, a list, or None for all axes. An empty list also means all
// axes, except to `any` and `all`.
Extent Along(OpCall& call, size_t axes, size_t keep_axes, bool empty_means_all = true) {
  Extent extent = Everything(call);
  extent.keep_axes = call.Bool(keep_axes);
  if (call.argument(axes).kind == Argument::Kind::kNumber) {
    extent.axes = {call.Int(axes)};
  } else if (!call.IsNone(axes) && !(empty_means_all && call.Ints(axes).empty())) {
    extent.axes = call.Ints(axes);
  }
  return extent;
}

Value* Reduce(Builder& b, ReduceOp op, Value* x, const Extent& extent, double correction = 0) {
  return Reduce(b, op, x, extent.axes, extent.keep_axes, correction);
}

Value* Mean(Builder& b, Value* x, const Extent& extent) {
  return MapParts(b, x, [&](Value* part) { return Reduce(b, ReduceOp::kMean, part, extent); });
}

void LowerReduce(OpCall& call, ReduceOp op, const Extent& extent) {
  Builder& b = call.b;
  Value* x = Convert(b, call.Tensor(0), ResultType(call));
  const auto reduce = [&](Value* part) { return Reduce(b, op, part, extent); };
  call.Return(op == ReduceOp::kSum || op == ReduceOp::kMean ? MapParts(b, x, reduce) : reduce(x));
}

template <ReduceOp kOp>
void OverAxes(OpCall& call) {
  LowerReduce(call, kOp, Along(call, 1, 2));
}

template <ReduceOp kOp>
void OverAll(OpCall& call) {
  LowerReduce(call, kOp, Everything(call));
}

template <ReduceOp kOp>
void Quantifier(OpCall& call) {
  const Extent extent = call.argument_count() > 1 ? Along(call, 1, 2, false) : Everything(call);
  Value* truth = Convert(call.b, call.Tensor(0), DType::kBool);
  call.Return(Cast(call.b, Reduce(call.b, kOp, truth, extent), ResultType(call)));
}

void LowerRange(OpCall& call) {
  for (const ReduceOp op : {ReduceOp::kMinimum, ReduceOp::kMaximum}) LowerReduce(call, op, Along(call, 1, 2));
}

// Computes the variance of x. Argument 2 is either the correction or the bool `unbiased`, which means a correction of
// 1.
Value* Variance(OpCall& call, Value* x) {
  Builder& b = call.b;
  const Extent extent = Along(call, 1, 3);
  const double correction = call.IsNone(2) ? 1 : call.Double(2);
  const Parts z = Parts::Of(b, x);
  Value* variance = Reduce(b, ReduceOp::kVariance, z.real, extent, correction);
  if (z.imaginary == nullptr) return variance;
  return Binary(b, BinaryOp::kAdd, variance, Reduce(b, ReduceOp::kVariance, z.imaginary, extent, correction));
}

void LowerVariance(OpCall& call) { call.Return(Variance(call, call.Tensor(0))); }

void LowerVarianceAndMean(OpCall& call) {
  LowerVariance(call);
  call.Return(Mean(call.b, call.Tensor(0), Along(call, 1, 3)));
}

void LowerDeviation(OpCall& call) {
  Value* x = Cast(call.b, call.Tensor(0), OpMathType(call.Tensor(0)->type.dtype));
  call.Return(Cast(call.b, Unary(call.b, UnaryOp::kSqrt, Variance(call, x)), ResultType(call)));
}

Value* Norm(Builder& b, Value* magnitudes, double order, const Extent& extent) {
  const DType dtype = magnitudes->type.dtype;
  const auto sum = [&](Value* terms) { return Reduce(b, ReduceOp::kSum, terms, extent); };
  if (std::isinf(order)) return Reduce(b, order > 0 ? ReduceOp::kMaximum : ReduceOp::kMinimum, magnitudes, extent);
  if (order == 0) return sum(Cast(b, Cast(b, magnitudes, DType::kBool), dtype));
  if (order == 1) return sum(magnitudes);
  if (order == 2) return Unary(b, UnaryOp::kSqrt, sum(Unary(b, UnaryOp::kSquare, magnitudes)));
  Value* total = sum(Binary(b, BinaryOp::kPower, magnitudes, b.Real(order, dtype)));
  return Binary(b, BinaryOp::kPower, total, b.Real(1 / order, dtype));
}

void LowerVectorNorm(OpCall& call) {
  Builder& b = call.b;
  Value* x = call.Tensor(0);
  const bool squares_signs_away = call.Double(1) == 2 && !IsComplex(x->type.dtype);
  Value* magnitudes = Cast(b, squares_signs_away ? x : ComplexUnary(b, UnaryOp::kAbs, x), OpMathType(ResultType(call)));
  call.Return(Cast(b, Norm(b, magnitudes, call.Double(1), Along(call, 2, 3)), ResultType(call)));
}

void LowerDistancesBetween(OpCall& call) {
  call.Return(call.b.Add(kDistance, {call.Tensor(0), call.Tensor(1)}, DistanceAttributes{call.Double(2)}));
}

void LowerDistancesWithin(OpCall& call) {
  call.Return(call.b.Add(kDistance, {call.Tensor(0)}, DistanceAttributes{call.Double(1)}));
}

constexpr Operator kOperators[] = {
    {"aten::_cdist_forward.out", LowerDistancesBetween},
    {"aten::_pdist_forward.out", LowerDistancesWithin},
    {"aten::all.all_out", Quantifier<ReduceOp::kMinimum>},
    {"aten::all.dims_out", Quantifier<ReduceOp::kMinimum>},
    {"aten::all.out", Quantifier<ReduceOp::kMinimum>},
    {"aten::amax.out", OverAxes<ReduceOp::kMaximum>},
    {"aten::amin.out", OverAxes<ReduceOp::kMinimum>},
    {"aten::aminmax.out", LowerRange},
    {"aten::any.all_out", Quantifier<ReduceOp::kMaximum>},
    {"aten::any.dims_out", Quantifier<ReduceOp::kMaximum>},
    {"aten::any.out", Quantifier<ReduceOp::kMaximum>},
    {"aten::linalg_vector_norm.out", LowerVectorNorm},
    {"aten::max.unary_out", OverAll<ReduceOp::kMaximum>},
    {"aten::mean.dtype_out", OverAll<ReduceOp::kMean>},
    {"aten::mean.out", OverAxes<ReduceOp::kMean>},
    {"aten::min.unary_out", OverAll<ReduceOp::kMinimum>},
    {"aten::prod.int_out", OverAxes<ReduceOp::kProduct>},
    {"aten::prod.out", OverAll<ReduceOp::kProduct>},
    {"aten::std.correction_out", LowerDeviation},
    {"aten::std.out", LowerDeviation},
    {"aten::sum.IntList_out", OverAxes<ReduceOp::kSum>},
    {"aten::sum.out", OverAll<ReduceOp::kSum>},
    {"aten::var.correction_out", LowerVariance},
    {"aten::var.out", LowerVariance},
    {"aten::var_mean.correction_out", LowerVarianceAndMean},
};

}  // namespace

OperatorTable ReductionOperators() { return Selected<kOperators>(); }

}  // namespace preheat
