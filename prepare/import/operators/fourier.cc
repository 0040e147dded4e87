// Lowers Fourier transforms over several axes, one axis at a time. In each operator, argument 1 is the axes and
// argument 2 is the normalization.
#include "kernels/portable/fourier.h"

#include "prepare/import/operators/complex.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

Dynamic<FourierAttributes> Along(OpCall& call, int64_t axis, bool inverse, FourierForm form) {
  Dynamic<FourierAttributes> fourier;
  fourier.axis = NormalizeAxis(call.b, axis, call.Tensor(0)->type.rank);
  fourier.inverse = inverse ? 1 : 0;
  fourier.form = form;
  fourier.scale = static_cast<FourierScale>(call.Int(2));
  return fourier;
}

Parts Transform(OpCall& call, Parts z, const Axes& axes, bool inverse, FourierForm form = FourierForm::kFull) {
  for (const int64_t axis : axes) {
    const Values parts = call.b.AddAll(kFourier, {z.real, z.imaginary}, Along(call, axis, inverse, form));
    z = {parts[0], parts[1]};
  }
  return z;
}

// Removes and returns the last of `axes`, which is the axis whose redundant half a real transform omits.
int64_t TakeLast(Builder& b, Axes& axes) {
  if (axes.empty()) {
    b.Fail(BadModel("a real transform needs an axis"));
    return 0;
  }
  const int64_t last = axes.back();
  axes.pop_back();
  return last;
}

void LowerComplexToComplex(OpCall& call) {
  call.Return(Transform(call, Parts::Of(call.b, call.Tensor(0)), call.Ints(1), !call.Bool(3)).Join(call.b));
}

void LowerRealToComplex(OpCall& call) {
  Axes axes = call.Ints(1);
  const int64_t last = TakeLast(call.b, axes);
  const FourierForm form = call.Bool(3) ? FourierForm::kToHalf : FourierForm::kFull;
  call.Return(
      Transform(call, Transform(call, {call.Tensor(0), nullptr}, {last}, false, form), axes, false).Join(call.b));
}

void LowerComplexToReal(OpCall& call) {
  Axes axes = call.Ints(1);
  Dynamic<FourierAttributes> last = Along(call, TakeLast(call.b, axes), true, FourierForm::kFromHalf);
  last.Set(last.length, call.GetDim(3));
  const Parts z = Transform(call, Parts::Of(call.b, call.Tensor(0)), axes, true);
  call.Return(call.b.Add(kFourier, {z.real, z.imaginary}, last));
}

constexpr Operator kOperators[] = {
    {"aten::_fft_c2c.out", LowerComplexToComplex},
    {"aten::_fft_c2r.out", LowerComplexToReal},
    {"aten::_fft_r2c.out", LowerRealToComplex},
};

}  // namespace

OperatorTable FourierOperators() { return Selected<kOperators>(); }

}  // namespace preheat
