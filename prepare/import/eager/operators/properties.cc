// Helpers with which decompositions query their arguments' types and sizes. The interpreter answers such queries in a
// model's own code.
#include "kernels/portable/binary.h"
#include "kernels/portable/complex.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/views.h"
#include "kernels/portable/where.h"
#include "prepare/import/eager/control.h"
#include "prepare/import/eager/operators/composite_call.h"
#include "prepare/import/operators/promotion.h"

namespace preheat::eager {
namespace {

Datum ScalarTypeOf(CompositeCall& call, DType dtype) {
  constexpr int64_t kLastScalarType = 29;
  for (int64_t number = 0; number <= kLastScalarType; ++number) {
    if (DTypeOfScalarType(number) == dtype) return call.Integer(number);
  }
  return call.Fail(BadModel("PyTorch has no dtype {}", dtype));
}

Datum LowerDType(CompositeCall& call) {
  if (call[0].quantization) return call.Integer(static_cast<int64_t>(call[0].quantization->type));
  return ScalarTypeOf(call, CommonType({Operand::Of(call, 0)}));
}

Datum LowerResultType(CompositeCall& call) {
  return ScalarTypeOf(call, CommonType({Operand::Of(call, 0), Operand::Of(call, call.IsNone(1) ? 0 : 1),
                                        Operand::Of(call, call.IsNone(2) ? 0 : 2)}));
}

Datum LowerIsFloat(CompositeCall& call) {
  return call.Integer(IsFloat(PartType(Operand::Of(call, 0).dtype())) ? 1 : 0);
}

Datum LowerIsComplex(CompositeCall& call) { return call.Integer(IsComplex(call.Tensor(0)->type.dtype) ? 1 : 0); }

Datum LowerIsEmpty(CompositeCall& call) { return call.Integer(call.Tensor(0)->type.ElementCount() == 0 ? 1 : 0); }

Datum LowerIsConstant(CompositeCall& call) {
  const bool is_number = call[0].kind == Datum::Kind::kNumber;
  return call.Integer((is_number ? Operand{call[0].value}.known() : bool{call.Tensor(0)->constant}) ? 1 : 0);
}

Datum LowerRank(CompositeCall& call) { return call.Integer(call.Tensor(0)->type.rank); }

// A file marks the fixed axes only of its own values. This follows an axis of a decomposition's intermediate value back
// to one of those, through at most `depth` nodes.
std::optional<int64_t> FixedSize(const Value& x, int64_t axis, int depth) {  // NOLINT(misc-no-recursion)
  if (x.type.is_static()) return x.type.sizes[axis];
  if (!x.axes.empty() && x.axes[axis].symbol == AxisRule::kFixed) return x.axes[axis].offset;
  const Node* node = x.producer;
  if (node == nullptr || depth == 0) return std::nullopt;
  if (node->Is(kCast)) return FixedSize(*node->input(0), axis, depth - 1);
  if (node->Is(kPermute))
    return FixedSize(*node->input(0), node->attributes<PermuteAttributes>().axes.items[axis], depth - 1);
  if (!node->Is(kBinary) && !node->Is(kWhere)) return std::nullopt;
  for (const Value* operand : node->inputs) {
    const int64_t own_axis = axis - (x.type.rank - operand->type.rank);
    const std::optional<int64_t> size = own_axis >= 0 ? FixedSize(*operand, own_axis, depth - 1) : std::nullopt;
    if (size.value_or(1) != 1) return size;
  }
  return std::nullopt;
}

Datum LowerSize(CompositeCall& call) {
  constexpr int kMaxDepth = 6;
  Value* x = call.Tensor(0);
  const auto size_of = [&](int64_t axis) -> Dim {
    const std::optional<int64_t> fixed = axis < x->type.rank ? FixedSize(*x, axis, kMaxDepth) : std::nullopt;
    return fixed ? Dim(*fixed) : SizeOf(call.b, x, axis);
  };
  if (!call.IsNone(1)) return call.Integer(size_of(call.Axis(1, x)));
  Dims sizes;
  for (int axis = 0; axis < x->type.rank; ++axis) sizes.push_back(size_of(axis));
  return call.Integers(sizes);
}

Datum LowerCount(CompositeCall& call) {
  Dim count = 1;
  for (const Dim& size : ShapeOf(call.b, call.Tensor(0))) count = Compute(call.b, BinaryOp::kMultiply, count, size);
  return call.Integer(count);
}

Datum LowerSameSizes(CompositeCall& call) {
  const TensorType& x = call.Tensor(0)->type;
  const TensorType& y = call.Tensor(1)->type;
  if (!x.is_static() || !y.is_static()) return call.Fail(Unsupported("sizes that depend on data cannot be compared"));
  return call.Integer(SameShape(x.shape(), y.shape()) ? 1 : 0);
}

Datum LowerAxis(CompositeCall& call) { return call.Integer(call.Axis(1, call.Tensor(0))); }

Datum LowerLength(CompositeCall& call) { return call.Integer(static_cast<int64_t>(call[0].items.size())); }

Datum LowerRepeated(CompositeCall& call) {
  const int64_t count = call.Int(1);
  if (count < 0 || count > int64_t{2} * kMaxRank) return call.Fail(BadModel("there cannot be {} axes", count));
  return Datum::List(Data(count, call[0]));
}

Datum LowerNumber(CompositeCall& call) {
  if (call[0].kind == Datum::Kind::kNumber) return call[0];
  Value* x = Reshape(call.b, call.Tensor(0), {});
  const DType dtype = x->type.dtype;
  return Datum::Number(Convert(call.b, x, IsFloat(dtype) ? DType::kF64 : IsInteger(dtype) ? DType::kI64 : dtype));
}

// Returns the list [0, 1, ..., count - 1], for a loop over axes.
Datum LowerUpTo(CompositeCall& call) {
  const int64_t count = call.Int(0);
  if (count > int64_t{2} * kMaxRank) return call.Fail(BadModel("there cannot be {} axes", count));
  Dims numbers;
  for (int64_t i = 0; i < count; ++i) numbers.emplace_back(i);
  return call.Integers(numbers);
}

Datum LowerRefuse(CompositeCall& call) { return call.Fail(Unsupported("{}", call.String(0))); }

// Returns `self`, through a node that fails the call with the message `why` unless all of `condition` is true.
Datum LowerChecked(CompositeCall& call) {
  return Datum::Tensor(Require(call.b, call.Tensor(0), call.TensorFrom("all(condition)"), call.String(2)));
}

constexpr Definition kDefinitions[] = {
    {"own::axis(self, dim)", LowerAxis},
    {"own::checked(self, condition, why)", LowerChecked},
    {"own::dtype(self)", LowerDType},
    {"own::is_complex(self)", LowerIsComplex},
    {"own::is_constant(self)", LowerIsConstant},
    {"own::is_empty(self)", LowerIsEmpty},
    {"own::is_float(self)", LowerIsFloat},
    {"own::len(list)", LowerLength},
    {"own::number(self)", LowerNumber},
    {"own::numel(self)", LowerCount},
    {"own::otherwise(given, fallback)", "given == None ? fallback : given"},
    {"own::rank(self)", LowerRank},
    {"own::refuse(why)", LowerRefuse},
    {"own::repeated(item, count)", LowerRepeated},
    {"own::result_type(a, b=None, c=None)", LowerResultType},
    {"own::same_sizes(self, other)", LowerSameSizes},
    {"own::size(self, dim=None)", LowerSize},
    {"own::upto(count)", LowerUpTo},
    {"own::part(list, start, stop)", "items = []; loop(i, upto(stop - start), items, items + [list[start + i]])"},
    // Two sizes that both vary count as equal, and the kernels that get them check that.
    {"own::same_size(a, b)", "is_constant(a) & is_constant(b) ? a == b : is_constant(a) == is_constant(b)"},
    {"own::same_items(a, b)",
     "same = len(a) == len(b); loop(i, upto(same * len(a)), same, same & same_size(a[i], b[i]))"},
    // Gives the elements as a row, or `fill` alone if a call has none.
    {"own::never_empty(x, fill)", "constant_pad_nd(flatten(x), [0, 0 + (numel(x) == 0)], fill)"},

    // A function that PyTorch computes in one step converts its operands by `wide` or `opmath`, so that its own steps
    // add no error, and its result by `narrowed`.
    {"own::wide(x)", "is_complex(tensor(x)) ? refuse('complex numbers are not supported here') : tensor(x, float64)"},
    {"own::opmath(x)", "dtype(x) == float16 | dtype(x) == bfloat16 ? to(x, float32) : x"},
    {"own::narrowed(y, a, b=None)", "t = result_type(a, b); to(y, is_float(scalar_tensor(0, t)) ? t : float32)"},
    // Gives the largest finite element as an integer, and at least 0, for the count of a loop. A count that would make
    // the call seem to hang fails it.
    {"own::most(x)",
     "top = max(constant_pad_nd(flatten(nan_to_num(x, 0, 0, 0)), [0, 1]));"
     "number(to(checked(top, top <= 100000, 'an argument of a special function is too large'), int64))"},
    {"own::total(x, dim, keepdim=False)", "sum.dim_IntList(x, [dim], keepdim)"},
};

}  // namespace

Definitions PropertyDefinitions() { return Stored<kDefinitions>(); }

}  // namespace preheat::eager
