// The steps that add the formulas that passes recognize, in several spellings, and sometimes as a near miss.

#include <algorithm>
#include <cmath>

#include "tests/random_graphs/steps.h"

namespace preheat::random_graphs {
namespace {

// Returns x for its second use in a formula, but sometimes another value, which makes a near miss.
Item Again(Writer& w, const Item& x) { return w.OneIn(14) ? w.Exactly(x.dtype, x.shape) : x; }

Item Times(Writer& w, const Item& x, double factor) {
  return w.OneIn(3) ? w.Binary("divide", x, 1 / factor) : w.Commuted("multiply", x, Writer::Number(x.dtype, factor));
}

Item Square(Writer& w, const Item& x) {
  return w.OneIn(3)   ? w.Unary("square", x)
         : w.OneIn(2) ? w.Binary("power", x, w.Mostly(2, 4))
                      : w.Binary("multiply", x, x);
}

Item SoftplusOrMish(Writer& w, const Item& x) {
  Item y = w.Unary(w.Mostly("log1p", "sqrt"), w.Unary("exp", x));
  if (w.OneIn(2)) y = w.Where(w.Binary("less", Writer::Number(x.dtype, w.Mostly(20, 1)), Again(w, x)), x, y);
  return w.OneIn(3) ? y : w.Commuted("multiply", Again(w, x), w.Unary(w.Mostly("tanh", "erf"), y));
}

Item Activation(Writer& w, Item x) {
  x = w.AsFloat(x);
  if (w.OneIn(5)) return SoftplusOrMish(w, x);
  const auto gated = [&](const Item& gate, double factor) {
    return w.OneIn(2) ? Times(w, w.Commuted("multiply", Again(w, x), gate), factor)
                      : w.Commuted("multiply", Times(w, Again(w, x), factor), gate);
  };
  switch (w.Below(4)) {
    case 0: {
      const Item gate = w.Unary(w.Mostly("clamp beta=6", "clamp beta=5"), w.Binary("add", x, w.Mostly(3, 2)));
      return w.OneIn(2) ? Times(w, gate, w.Mostly(1.0 / 6, 0.17)) : gated(gate, w.Mostly(1.0 / 6, 0.17));
    }
    case 1:
      return w.Commuted("multiply", Again(w, x), w.Unary(w.Mostly("sigmoid", "tanh"), x));
    case 2:
      return gated(w.Binary("add", w.Unary("erf", Times(w, x, w.Mostly(0.70710678, 0.7))), w.Mostly(1, 2)), 0.5);
    default: {
      const Item cube = w.OneIn(2) ? w.Binary("power", x, 3) : w.Commuted("multiply", Square(w, x), Again(w, x));
      const Item sum = w.Commuted("add", Again(w, x), Times(w, cube, w.Mostly(0.044715, 0.05)));
      return gated(w.Binary("add", w.Unary("tanh", Times(w, sum, 0.7978845608)), 1), w.Mostly(0.5, 0.6));
    }
  }
}

Item Norm(Writer& w, Item x) {
  x = w.WithRank(w.AsFloat(x), 1, 5);
  const int64_t axes = w.OneIn(2) ? 1 << (x.rank() - 1) : w.Between(1, (1 << x.rank()) - 1);
  const auto over_axes = [&](const std::string& op, const Item& of) {
    return w.Reduce(op, of, w.Mostly<int64_t>(axes, 1), /*keep_axes=*/true);
  };
  const bool centres = w.OneIn(2);
  const Item deviation = centres ? w.Binary(w.Mostly("subtract", "add"), Again(w, x), over_axes("mean", x)) : x;
  const Item variance = centres && w.OneIn(2) ? over_axes(w.Mostly("variance", "variance correction=0.5"), x)
                                              : over_axes(w.Mostly("mean", "sum"), Square(w, deviation));
  const Item sum = w.Binary("add", variance, 0.015625);
  const Item y = w.OneIn(2) ? w.Binary("divide", Again(w, deviation), w.Unary(w.Mostly("sqrt", "rsqrt"), sum))
                            : w.Commuted("multiply", Again(w, deviation), w.Unary(w.Mostly("rsqrt", "sqrt"), sum));
  return w.OneIn(2) ? y : w.Commuted("multiply", y, w.BroadcastingTo(x.dtype, x.shape));
}

// Adds a softmax whose fully masked rows give zeros.
Item SafeSoftmax(Writer& w, const Item& x, int axis) {
  const Item weights = w.Emit(x.dtype, x.shape, Format("softmax({}) axis={}", x.name, axis));
  const Item seen = w.Unary("bitwise_not", w.Binary("equal", Again(w, x), -INFINITY));
  const Item any = w.Reduce(w.Mostly("maximum", "minimum"), seen, 1 << w.Mostly(axis, 0), /*keep_axes=*/true);
  return w.Where(w.Unary("bitwise_not", any), Writer::Number(x.dtype, w.Mostly(0, 1)), weights);
}

Item Masked(Writer& w, const Item& scores, double fill) {
  const Item mask = w.BroadcastingTo(DType::kBool, scores.shape);
  const Item number = Writer::Number(scores.dtype, fill);
  if (w.OneIn(2)) return w.Commuted("add", scores, w.Where(mask, number, Writer::Number(scores.dtype, 0)));
  return w.OneIn(2) ? w.Where(mask, number, scores) : w.Where(mask, scores, number);
}

// Adds a matmul, perhaps with its batch axes flattened around it, as exporters write it.
Item Product(Writer& w, const Item& x, const Item& y) {
  if (x.rank() != 4 || !x.shape[0].known() || !x.shape[1].known() || !w.OneIn(3)) return w.MatMul(x, y);
  const auto flat = [&](const Item& matrices) {
    const Item whole = w.Broadcast(matrices, {x.shape[0], x.shape[1], matrices.shape[2], matrices.shape[3]});
    return w.Reshape(whole, {x.shape[0].bound * x.shape[1].bound, whole.shape[2], whole.shape[3]});
  };
  const Item left = flat(x);
  return w.Reshape(w.MatMul(left, flat(y)), {x.shape[0], x.shape[1], x.shape[2], y.shape[3]});
}

// Returns keys or values for these queries. Their heads may be shared or repeated.
Item KeysFor(Writer& w, const Item& q, const Extent& length, const Extent& width, bool repeats_heads) {
  Extents shape = q.shape;
  shape.end()[-2] = length;
  shape.back() = width;
  if (!repeats_heads) {
    if (q.rank() > 2 && w.OneIn(5)) shape[w.Below(q.rank() - 2)] = 1;
    return w.Exactly(q.dtype, shape);
  }
  const int64_t groups = shape[1].bound / 2;
  const int axis = w.Mostly(2, 1);
  const Item grouped = w.Unsqueeze(w.Exactly(q.dtype, {shape[0], groups, length, width}), axis);
  Extents repeated = grouped.shape;
  repeated[axis] = 2;
  return w.Reshape(w.Broadcast(grouped, repeated), shape);
}

Item Attention(Writer& w, Item q) {
  q = w.WithRank(w.AsFloat(q), w.OneOf({2, 4}), 5);
  const int last = q.rank() - 1;
  const bool repeats_heads = q.rank() == 4 && q.shape[1].known() && q.shape[1].bound % 2 == 0 && w.OneIn(2);
  const Extent length = q.count() > 2000 ? 5 : w.AnyExtent();
  Item k = KeysFor(w, q, length, q.shape.back(), repeats_heads);
  const Item v = KeysFor(w, q, length, q.count() > 2000 ? 3 : w.AnySize(), repeats_heads);
  k = w.Transpose(k, last - 1, last);
  if (w.OneIn(3)) q = Times(w, q, 0.5);
  if (w.OneIn(3)) k = Times(w, k, w.Mostly(0.5, -0.5));
  Item scores = Product(w, q, k);
  const bool is_safe = w.OneIn(4);
  for (int left = w.Below(4); left > 0; --left) {
    scores = w.OneIn(3)   ? Masked(w, scores, is_safe || w.OneIn(6) ? -INFINITY : w.Mostly(-1000, -1))
               : w.OneIn(2) ? Times(w, scores, 0.25)
                          : w.Commuted(w.Mostly("add", "subtract"), scores, w.BroadcastingTo(q.dtype, scores.shape));
  }
  if (IsHalf(q.dtype) && w.OneIn(2)) scores = w.Cast(scores, DType::kF32);
  const int axis = w.Mostly(last, last - 1);
  const Item weights = is_safe ? SafeSoftmax(w, scores, axis)
                               : w.Emit(scores.dtype, scores.shape, Format("softmax({}) axis={}", scores.name, axis));
  return Product(w, w.Cast(weights, q.dtype), v);
}

Item Rotation(Writer& w, Item x) {
  x = w.WithRank(w.AsFloat(x), 1, 4);
  const int last = x.rank() - 1;
  x = w.WithKnownSize(x, last);
  if (x.shape.back().bound % 2 != 0) x = w.Concat({x, w.Slice(x, last, 0, 1)}, last);
  const int64_t half = x.shape.back().bound / 2;
  const bool in_pairs = w.OneIn(2);
  Extents angles = x.shape;
  for (Extent& size : angles) size = w.OneIn(2) ? 1 : size;
  angles.back() = w.Mostly<int64_t>(in_pairs ? half : 2 * half, 1);
  const Item cos = w.Exactly(x.dtype, angles);
  const Item sin = w.Exactly(x.dtype, angles);
  if (!in_pairs) {
    const Item first = w.Slice(Again(w, x), last, 0, half > 1 ? w.Mostly(half, half - 1) : half);
    const Item negated = w.Unary(w.Mostly("negate", "abs"), w.Slice(x, last, first.shape.back().bound, 1000000));
    const Item swapped = w.Concat(w.Mostly(Items{negated, first}, Items{first, negated}), last);
    const Item straight = w.Commuted("multiply", x, cos);
    return w.Commuted(w.Mostly("add", "subtract"), straight, w.Commuted("multiply", swapped, sin));
  }
  Extents pairs = x.shape;
  pairs.back() = half;
  pairs.emplace_back(2);
  const Item split = w.Reshape(x, pairs);
  const Item a = w.Select(split, last + 1, w.Mostly(0, 1));
  const Item b = w.Select(split, last + 1, w.Mostly(1, 0));
  const auto part = [&](const std::string& op, const Item& for_a, const Item& for_b) {
    const Item of_a = w.Commuted("multiply", a, for_a);
    return w.Unsqueeze(w.Binary(op, of_a, w.Commuted("multiply", b, for_b)), last + 1);
  };
  return w.Reshape(w.Concat({part(w.Mostly("subtract", "add"), cos, sin), part("add", sin, Again(w, cos))}, last + 1),
                   x.shape);
}

Item Positions(Writer& w, int64_t start, int64_t stop) {
  return w.Emit(DType::kI64, {stop - start}, Format("iota() start={} stop={} step=1", start, stop));
}

Item ClampIndices(Writer& w, const Item& indices, int64_t size) {
  return w.Unary(Format("clamp beta={}", size - 1), indices);
}

// Adds reflect or replicate padding as a gather along each of some axes.
Item GatheredPadding(Writer& w, Item x) {
  x = w.WithRank(x, 1, 4);
  const bool usually_reflects = w.OneIn(2);
  for (int left = w.Between(1, 2); left > 0; --left) {
    const int axis = w.Below(x.rank());
    x = w.WithKnownSize(x, axis);
    const int64_t size = x.shape[axis].bound;
    if (size == 0) continue;
    const int64_t most = std::min<int64_t>(size - 1, 3);
    Item indices = Positions(w, -w.Between(size > 1 ? -1 : 0, most), size + w.Between(0, most));
    if (w.Mostly(usually_reflects, !usually_reflects)) {
      const Item last = Writer::Number(DType::kI64, static_cast<double>(size - 1));
      indices = w.Binary("subtract", last, w.Unary("abs", w.Binary("subtract", last, w.Unary("abs", indices))));
    } else {
      indices = ClampIndices(w, indices, w.Mostly(size, (size + 1) / 2));
    }
    Extents shape = x.shape;
    shape[axis] = indices.shape[0];
    x = w.Emit(x.dtype, shape, Format("gather({}, {}) axis={}", x.name, indices.name, axis));
  }
  return x;
}

// The indices and weights of linear or cubic interpolation along one axis.
struct Interpolation {
  Interpolation(Writer& w, int64_t size, const Extents& shape, bool is_cubic) {
    const auto length = static_cast<double>(shape[0].bound);
    const double step = static_cast<double>(size) / (w.OneIn(3) ? length + 0.5 : length);
    const Item middles = w.Binary("add", w.Cast(w.Reshape(Positions(w, 0, shape[0].bound), shape), DType::kF32), 0.5);
    Item at = w.Binary("subtract", w.Binary("multiply", middles, step), w.Mostly(0.5, 0.25));
    if (!is_cubic) at = w.Unary("clamp beta=inf", at);
    const Item below = w.Unary("floor", at);
    for (int tap = is_cubic ? -1 : 0; tap <= (is_cubic ? 2 : 1); ++tap) {
      const Item source = w.Binary("add", below, tap);
      indices.push_back(ClampIndices(w, w.Cast(source, DType::kI64), size));
      const Item distance = w.Unary("abs", w.Binary("subtract", at, source));
      const std::vector<double> terms = !is_cubic              ? std::vector<double>{-1, 1}
                                        : tap == 0 || tap == 1 ? std::vector<double>{1.25, -2.25, 0, 1}
                                                               : std::vector<double>{-0.75, 3.75, -6, 3};
      Item weight = Writer::Number(DType::kF32, terms[0]);
      for (size_t i = 1; i < terms.size(); ++i)
        weight = w.Binary("add", w.Binary("multiply", distance, weight), terms[i]);
      weights.push_back(weight);
    }
  }

  template <typename Term>
  Item Sum(Writer& w, const Term& term) const {
    Item sum = w.Commuted("multiply", term(indices[0]), weights[0]);
    for (size_t i = 1; i < indices.size(); ++i)
      sum = w.Commuted("add", sum, w.Commuted("multiply", term(indices[i]), weights[i]));
    return sum;
  }

  Items indices;
  Items weights;
};

// A resize may skip a tap whose weight is zero, so the image is made finite.
Item GatheredResize(Writer& w, Item x) {
  x = w.Refit(x, DType::kF32, {1, w.Between(1, 3), w.Between(1, 5), w.Between(1, 5)});
  x = w.Where(w.Binary("less", w.Unary("abs", x), 4), x, Writer::Number(x.dtype, 1));
  const size_t scope = w.scope.size();
  const bool is_cubic = w.OneIn(2);
  const Extents shape = {1, x.shape[1], w.Between(2, 9), w.Between(2, 9)};
  const Interpolation down(w, x.shape[2].bound, {shape[2], 1}, is_cubic);
  const Interpolation across(w, x.shape[3].bound, {shape[3]}, w.Mostly(is_cubic, !is_cubic));
  Item y = down.Sum(w, [&](const Item& rows) {
    return across.Sum(w, [&](const Item& columns) {
      return w.Emit(x.dtype, shape, Format("gather({}, {}, {}) axis=2", x.name, rows.name, columns.name));
    });
  });
  w.scope.erase(w.scope.begin() + static_cast<ptrdiff_t>(scope), w.scope.end() - 1);
  return y;
}

}  // namespace

Steps PatternSteps() {
  return {{4, Activation}, {4, Norm}, {6, Attention}, {3, Rotation}, {2, GatheredPadding}, {2, GatheredResize}};
}

}  // namespace preheat::random_graphs
