// Random operators. They have PyTorch's distributions, but not its sequence of numbers.
#include "kernels/portable/random.h"

#include <cmath>

#include "kernels/portable/sort.h"
#include "prepare/import/operators/complex.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/promotion.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

Value* Draw(Builder& b, Distribution distribution, DType dtype, const Dims& sizes) {
  Dynamic<RandomAttributes> random;
  random.distribution = distribution;
  random.dtype = PartType(dtype);
  random.Set(random.sizes, sizes);
  if (!IsComplex(dtype)) return b.Add(kRandom, {}, random);
  Value* scale = b.Real(distribution == Distribution::kNormal ? std::sqrt(0.5) : 1, random.dtype);
  const auto part = [&] { return Binary(b, BinaryOp::kMultiply, b.Add(kRandom, {}, random), scale); };
  return Parts{part(), part()}.Join(b);
}

// Draws a random tensor. Argument 0 is either its sizes or a tensor of the same shape.
template <Distribution kDistribution>
void Sample(OpCall& call) {
  const bool is_like = call.argument(0).kind == Argument::Kind::kTensor;
  call.Return(
      Draw(call.b, kDistribution, ResultType(call), is_like ? ShapeOf(call.b, call.Tensor(0)) : call.GetDims(0)));
}

void ReturnIntegers(OpCall& call, const Dim& low, const Dim& high, const Dims& sizes) {
  Builder& b = call.b;
  if (low.known() && high.known() && low.estimate >= high.estimate) {
    b.Fail(BadModel("there is no integer from {} up to {}", low.estimate, high.estimate));
  }
  Value* span = Convert(b, b.Scalar(Compute(b, BinaryOp::kSubtract, high, low)), DType::kF64);
  Value* offsets = Binary(b, BinaryOp::kMultiply, Draw(b, Distribution::kUniform, DType::kF64, sizes), span);
  offsets = Cast(b, offsets, DType::kI64);
  call.Return(Cast(b, Binary(b, BinaryOp::kAdd, offsets, b.Scalar(low)), ResultType(call)));
}

void LowerIntegersBelow(OpCall& call) { ReturnIntegers(call, 0, call.GetDim(0), call.GetDims(1)); }
void LowerIntegersBetween(OpCall& call) { ReturnIntegers(call, call.GetDim(0), call.GetDim(1), call.GetDims(2)); }

void LowerPermutation(OpCall& call) {
  Value* keys = Draw(call.b, Distribution::kUniform, DType::kF64, {call.GetDim(0)});
  call.Return(Cast(call.b, call.b.AddAll(kSort, {keys}, SortAttributes{0, 0, -1})[1], ResultType(call)));
}

// Returns the output and the mask of kept elements. Dropout applies unless argument 2, `train`, is false.
void LowerDropout(OpCall& call) {
  Builder& b = call.b;
  Value* x = call.Tensor(0);
  const DType dtype = x->type.dtype;
  const double p = call.IsNone(2) || call.Bool(2) ? call.Double(1) : 0;
  if (!(p >= 0 && p <= 1)) b.Fail(BadModel("{} is not a probability", p));
  if (p == 0) {
    call.Return(x);
    return call.Return(Broadcast(b, b.Integer(1, DType::kBool), ShapeOf(b, x)));
  }
  Value* draws = Draw(b, Distribution::kUniform, DType::kF32, ShapeOf(b, x));
  Value* kept = Binary(b, BinaryOp::kLessEqual, b.Real(p, DType::kF32), draws);
  Value* masked = Binary(b, BinaryOp::kMultiply, x, Cast(b, kept, dtype));
  call.Return(Binary(b, BinaryOp::kMultiply, masked, b.Real(p == 1 ? 0 : 1 / (1 - p), OpMathType(dtype))));
  call.Return(kept);
}

constexpr Operator kOperators[] = {
    {"aten::native_dropout.out", LowerDropout},
    {"aten::rand.out", Sample<Distribution::kUniform>},
    {"aten::rand_like.out", Sample<Distribution::kUniform>},
    {"aten::randint.low_out", LowerIntegersBetween},
    {"aten::randint.out", LowerIntegersBelow},
    {"aten::randn.out", Sample<Distribution::kNormal>},
    {"aten::randn_like.out", Sample<Distribution::kNormal>},
    {"aten::randperm.out", LowerPermutation},
};

}  // namespace

OperatorTable RandomOperators() { return Selected<kOperators>(); }

}  // namespace preheat
