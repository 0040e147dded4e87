// The steps that add elementwise operations and operations along axes.

#include "tests/random_graphs/steps.h"

namespace preheat::random_graphs {
namespace {

constexpr int kMaxDrawnRank = 5;

Item AsNumber(Writer& w, const Item& x) { return x.dtype == DType::kBool ? w.Cast(x, DType::kI32) : x; }

// Returns a function of x whose values are positive and well away from zero.
Item Positive(Writer& w, const Item& x) { return w.Binary("add", w.Unary("abs", x), IsFloat(x.dtype) ? 0.5 : 1); }

Item Unary(Writer& w, const Item& x) {
  if (x.dtype == DType::kBool) return w.Unary("bitwise_not", x);
  if (!IsFloat(x.dtype)) {
    return w.Unary(w.OneOf({"abs", "negate", "square", "sign", "bitwise_not", "floor", "clamp alpha=1 beta=5"}), x);
  }
  switch (w.Below(8)) {
    case 0:
      return w.Unary(w.OneOf({"sqrt", "rsqrt", "reciprocal", "log", "log1p", "log2", "log10"}), Positive(w, x));
    case 1:
      return w.Unary(w.OneOf({"exp", "expm1", "tan", "asin", "acos", "sinh", "cosh", "atanh"}),
                     w.Unary("clamp alpha=-0.875 beta=0.875", x));
    case 2:
      return w.Unary(w.OneOf({"floor", "ceil", "round", "trunc", "sign", "sqrt", "identity"}), x);
    case 3:
    case 4:
      return w.Unary(w.OneOf({"abs", "negate", "square", "sin", "cos", "erf", "atan", "asinh", "softplus", "mish"}), x);
    default:
      return w.Unary(AnyActivation(w), x);
  }
}

Item Binary(Writer& w, const Item& x) {
  Item y = w.BroadcastingTo(x.dtype, x.shape);
  if (w.OneIn(6)) y = w.Broadcast(y, x.shape);
  if (x.dtype == DType::kBool) return w.Commuted(w.OneOf({"and", "or", "xor", "add", "multiply"}), x, y);
  if (!w.OneIn(4)) {
    return w.Commuted(w.OneOf({"add", "add", "add", "subtract", "multiply", "multiply", "minimum", "maximum"}), x, y);
  }
  if (!IsFloat(x.dtype)) {
    return w.OneIn(2)
               ? w.Binary(w.OneOf({"and", "or", "xor", "shift_left", "shift_right"}), x, y)
               : w.Binary(w.OneOf({"floor_divide", "trunc_divide", "remainder", "fmod"}), x, w.Binary("or", y, 1));
  }
  return w.OneIn(2) ? w.Binary(w.OneOf({"divide", "divide", "remainder", "floor_divide", "atan2"}), x, Positive(w, y))
                    : w.Binary(w.OneOf({"prelu", "hypot"}), x, y);
}

// Combines x with one of the constants that passes look for.
Item WithNumber(Writer& w, const Item& x) {
  if (!IsFloat(x.dtype)) return w.Commuted(w.OneOf({"add", "multiply", "and"}), x, Writer::Number(x.dtype, w.Below(2)));
  if (w.OneIn(6)) return w.Binary("power", x, w.Between(0, 3));
  if (w.OneIn(5)) return w.Binary("divide", x, w.OneOf({1.0, 2.0, -3.0}));
  const double number = w.OneOf({0.0, -0.0, 1.0, 1.0, -1.0, 0.5, 0.3, 2.0});
  const std::string op = w.OneOf({"add", "subtract", "multiply"});
  if (IsHalf(x.dtype) && w.OneIn(2)) return w.Binary(op, x, Writer::Number(DType::kF32, number));
  return w.Commuted(op, x, Writer::Number(x.dtype, number));
}

Item Compare(Writer& w, const Item& x) {
  const Item mask =
      w.Commuted(w.OneOf({"less", "less_equal", "equal", "not_equal"}), x, w.BroadcastingTo(x.dtype, x.shape));
  return w.OneIn(4) ? mask : w.Where(mask, x, w.BroadcastingTo(x.dtype, x.shape));
}

Item Where(Writer& w, const Item& x) {
  return w.Where(w.BroadcastingTo(DType::kBool, x.shape), w.BroadcastingTo(x.dtype, x.shape), x);
}

Item Cast(Writer& w, Item x) {
  for (int left = w.Between(1, 2); left > 0; --left) {
    x = w.Cast(x, w.OneIn(2) ? w.OneOf({DType::kF32, DType::kF16, DType::kBF16, DType::kF64}) : w.AnyDType());
  }
  return x;
}

Item Reduce(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const int64_t axes = w.OneIn(2) ? 1 << w.Below(x.rank()) : w.Below(1 << x.rank());
  const std::string op = IsFloat(x.dtype) && w.OneIn(2) ? w.OneOf({"mean", "mean", "variance"})
                                                        : w.OneOf({"sum", "sum", "product", "minimum", "maximum"});
  const bool keep_axes = !w.OneIn(3);
  const Item reduced = w.Reduce(op, IsFloat(x.dtype) && w.OneIn(4) ? w.Unary("square", x) : x, axes, keep_axes);
  return keep_axes && x.dtype != DType::kBool && w.OneIn(2) ? w.Binary("subtract", x, reduced) : reduced;
}

Item Softmax(Writer& w, Item x) {
  x = w.WithRank(w.AsFloat(x), 1, kMaxDrawnRank);
  return w.Emit(x.dtype, x.shape, Format("softmax({}) axis={} logarithm={}", x.name, w.Below(x.rank()), w.OneIn(3)));
}

Item Accumulate(Writer& w, Item x) {
  x = w.WithRank(AsNumber(w, x), 1, kMaxDrawnRank);
  return w.Emit(x.dtype, x.shape, Format("accumulate({}) axis={} multiply={}", x.name, w.Below(x.rank()), w.OneIn(4)));
}

Item Order(Writer& w, Item x) {
  x = w.WithRank(x, 1, kMaxDrawnRank);
  const int axis = w.Below(x.rank());
  const bool all = w.OneIn(2);
  Extents shape = x.shape;
  if (!all) shape[axis] = 1;
  const std::string node =
      w.OneIn(2) ? Format("sort({}) axis={} descending={} count={}", x.name, axis, w.OneIn(2), all ? -1 : 1)
                 : Format("extremum({}) axis={} largest={} running={}", x.name, axis, w.OneIn(2), all);
  return w.EmitAll({{"", x.dtype, shape}, {"", DType::kI64, shape}}, node)[w.OneIn(4) ? 1 : 0];
}

Item Search(Writer& w, const Item& x) {
  const Item edges = w.Exactly(x.dtype, {5});
  const Item sorted = w.EmitAll({edges, {"", DType::kI64, {5}}}, Format("sort({}) count=-1", edges.name))[0];
  return w.Emit(DType::kI64, x.shape, Format("search({}, {}) right={}", sorted.name, x.name, w.OneIn(2)));
}

Item AddPositions(Writer& w, Item x) {
  x = w.WithRank(AsNumber(w, x), 1, kMaxDrawnRank);
  const Item positions =
      w.Emit(DType::kI64, {x.shape.back()}, Format("iota() stop={} step=1", w.SizeText(x.shape.back())));
  return w.Binary("subtract", x, w.Cast(w.Binary("remainder", positions, 3), x.dtype));
}

Item Distance(Writer& w, Item x) {
  x = w.WithRank(w.AsFloat(x), 2, kMaxDrawnRank);
  const Item others = w.Exactly(x.dtype, {w.Between(1, 4), x.shape.back()});
  Extents shape = x.shape;
  shape.back() = others.shape[0];
  return w.Emit(x.dtype, shape, Format("distance({}, {}) p={}", x.name, others.name, w.Between(1, 2)));
}

Item Fourier(Writer& w, Item x) {
  x = w.WithRank(w.AsFloat(x), 1, kMaxDrawnRank);
  return w.EmitAll({x, x}, Format("fourier({}) axis={} scale=root", x.name, w.Below(x.rank())))[w.Below(2)];
}

// Adds the same node twice, so that common subexpression elimination has work.
Item Repeat(Writer& w, const Item& x) {
  const std::string last = w.sketch.body.empty() ? "" : w.sketch.body.back();
  const std::string head = Format("{}: {} = ", x.name, x.type());
  if (last.rfind(head, 0) != 0) return Binary(w, x);
  return w.Binary("maximum", x, w.Emit(x.dtype, x.shape, last.substr(head.size())));
}

}  // namespace

Item Formula(Writer& w, const Item& x) {
  constexpr Item (*kSteps[])(Writer&, const Item&) = {Unary, Unary, Binary, Binary, WithNumber, Compare, Where};
  const size_t scope = w.scope.size();
  Item y = x;
  for (int left = w.OneIn(10) ? 20 : w.Between(1, 4); left > 0; --left) {
    y = w.OneIn(8) ? w.Cast(Cast(w, y), x.dtype) : kSteps[w.Below(std::size(kSteps))](w, y);
    if (y.dtype == x.dtype && w.OneIn(4)) y = w.Commuted(w.OneOf({"add", "multiply"}), x, y);
  }
  // Values that later steps cannot read stay inside the formula.
  if (w.scope.size() > scope && !w.OneIn(8)) {
    w.scope.erase(w.scope.begin() + static_cast<ptrdiff_t>(scope), w.scope.end() - 1);
  }
  return y;
}

std::string AnyActivation(Writer& w) {
  return w.OneOf({"clamp beta=inf", "clamp beta=inf", "clamp beta=6", "clamp alpha=-0.5 beta=0.75",
                  "clamp alpha=-inf beta=-0.25", "clamp alpha=1 beta=0.5", "hardswish", "hardsigmoid", "gelu",
                  "gelu_tanh", "silu", "sigmoid", "tanh", "leaky_relu alpha=0.125", "elu alpha=1 beta=1"});
}

Steps ArithmeticSteps() {
  return {{9, Unary},    {12, Binary}, {4, WithNumber}, {2, Compare}, {1, Where},  {4, Cast},
          {5, Reduce},   {2, Softmax}, {1, Accumulate}, {2, Order},   {1, Search}, {1, AddPositions},
          {1, Distance}, {1, Fourier}, {2, Repeat},     {4, Formula}};
}

}  // namespace preheat::random_graphs
