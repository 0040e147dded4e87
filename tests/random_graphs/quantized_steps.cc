// Static, dynamic and weight-only quantization, as kernels/portable/quantize.h spells them.

#include <cmath>

#include "tests/random_graphs/steps.h"

namespace preheat::random_graphs {
namespace {

struct Encoding {
  explicit Encoding(Writer& w)
      : dtype(w.Mostly(DType::kI8, DType::kU8)),
        lowest(dtype == DType::kI8 ? -128 : 0),
        operands(Format("f32({}), i32({})", w.OneOf({0.0078125, 0.013, 0.02, 0.031, 0.05}),
                        lowest + w.OneOf({0, 100, 128, 128, 137}))) {}

  DType dtype;
  int lowest;
  std::string operands;
};

Item Rounded(Writer& w, const Item& x, const Encoding& encoding) {
  const Item levels =
      w.Emit(encoding.dtype, x.shape,
             Format("quantize({}, {}) dtype={} min={} max={}", x.name, encoding.operands, encoding.dtype,
                    encoding.lowest + w.Mostly(0, 30), encoding.lowest + w.Mostly(255, 200)));
  return w.Emit(x.dtype, x.shape, Format("dequantize({}, {}) dtype={}", levels.name, encoding.operands, x.dtype));
}

// Returns weight scales that keep a matmul's result about as large as its input.
Item Scales(Writer& w, const Extents& shape, const Extents& weight, int64_t levels) {
  const int64_t depth = Item{"", DType::kNone, weight}.count() / weight[0].bound;
  const double most = std::ldexp(2.0 / static_cast<double>(levels), -std::ilogb(depth) / 2);
  return w.Constant(DType::kF32, shape, most / 2, most);
}

// Spells out int8 weights in which about half of the filters are zero, and half of the positions of another axis.
Item PrunedLevels(Writer& w, const Extents& shape, int64_t limit) {
  Item levels{Format("$pruned{}_{}", w.sketch.constants.size(), w.Below(100)), DType::kI8, shape};
  const int64_t k = levels.count() / shape[0].bound;
  const int64_t step = w.OneIn(2) ? 1 : k / shape[1].bound;
  const int live_filters = w.Below(1 << 16);
  const int live_positions = w.Below(1 << 16);
  Integers numbers(levels.count());
  for (int64_t i = 0; i < levels.count(); ++i) {
    if ((live_filters >> i / k % 16 & live_positions >> i % k / step % 16 & 1) != 0)
      numbers[i] = w.Between(-limit, limit - 1);
  }
  w.sketch.constants.push_back(Format("{}: {} = {}", levels.name, levels.type(), numbers));
  return levels;
}

template <bool kPruned>
Item AnyInt8Weight(Writer& w, DType dtype, const Extents& shape) {
  const int64_t limit = w.OneIn(3) ? 8 : 128;
  const auto bound = static_cast<double>(limit);
  const Item levels = kPruned ? PrunedLevels(w, shape, limit) : w.Constant(DType::kI8, shape, -bound - 0.5, bound);
  Extents varying(shape.size(), 1);
  const size_t axis = w.Mostly<size_t>(0, shape.size() - 1);
  varying[axis] = shape[axis];
  const Item scales = Scales(w, w.OneIn(3) ? Extents() : varying, shape, 2 * limit);
  return w.Emit(dtype, shape,
                Format("dequantize({}, {}, {}) dtype={}", levels.name, scales.name,
                       w.Mostly(w.OneOf({"_", "i32(0)"}), "i32(3)"), dtype));
}

Item Int8Weight(Writer& w, DType dtype, const Extents& shape) { return AnyInt8Weight<false>(w, dtype, shape); }

// A matrix of 4-bit numbers, with a scale for each group of a row.
Item GroupedWeight(Writer& w, DType dtype, const Extents& shape) {
  const int64_t depth = shape[1].bound;
  const int64_t group = depth % 32 == 0 && !w.OneIn(3) ? 32 : depth % 16 == 0 ? 16 : depth;
  const Item scales = w.Cast(Scales(w, {shape[0], depth / group}, shape, 16), w.OneOf({DType::kF32, DType::kBF16}));
  const bool packed = w.OneIn(2);
  const Item levels =
      packed ? w.Constant(DType::kU8, {shape[0], (depth + 1) / 2}, 0, 256) : w.Constant(DType::kI8, shape, -8.5, 8);
  const std::string zero_points = w.OneIn(3) ? w.Constant(DType::kI8, scales.shape, -3, 3).name : "_";
  return w.Emit(dtype, shape,
                Format("dequantize({}, {}, {}) dtype={} group_size={}{}", levels.name, scales.name, zero_points, dtype,
                       group, packed ? Format(" packed_bits=4 columns={} high_first={}", depth, w.OneIn(2)) : ""));
}

// The same in casts and arithmetic, as torchao's operators decompose.
Item SpelledWeight(Writer& w, DType dtype, const Extents& shape) {
  const int64_t depth = shape[1].bound;
  const int64_t group = depth % 32 == 0 ? 32 : depth;
  const Extents groups = {shape[0], depth / group, 1};
  Item levels = w.Cast(w.Constant(DType::kI8, {shape[0], depth / group, group}, -8.5, 8), dtype);
  if (w.OneIn(2)) levels = w.Binary("subtract", levels, w.Cast(w.Constant(DType::kI8, groups, -3, 3), dtype));
  const Item reals = w.Commuted("multiply", levels, w.Cast(Scales(w, groups, shape, 16), dtype));
  return w.Emit(dtype, shape, Format("reshape({}) sizes=[{},{}]", reals.name, shape[0].bound, depth));
}

Item Rows(Writer& w, const Item& x) {
  const Item rows = w.WithRank(w.AsFloat(x), 2, 4);
  return w.WithKnownSize(rows, rows.rank() - 1);
}

// One operator between a dequantize and a quantize.
Item StaticLayer(Writer& w, const Item& x) {
  const auto other = [&](const Extents& shape) { return Rounded(w, w.Exactly(x.dtype, shape), Encoding(w)); };
  const int axis = w.Below(x.rank());
  switch (w.Below(12)) {
    case 0:
    case 1:
    case 2:
      return Conv(w, w.WithKnownSize(x, x.rank() - 1), Int8Weight);
    case 3:
      return Linear(w, w.WithKnownSize(x, x.rank() - 1), Int8Weight);
    case 4:
    case 5:
      return w.Commuted(w.OneOf({"add", "add", "subtract", "multiply", "maximum"}), x,
                        other(w.OneIn(3) ? Extents{x.shape.back()} : x.shape));
    case 6:
      return Pool(w, x);
    case 7:
      return w.Reduce(w.Mostly("mean", "sum"), x, w.Mostly((1 << (x.rank() - 1)) - 2, 1), /*keep_axes=*/true);
    case 8:
      return w.Concat({x, other(x.shape)}, axis);
    case 9:
      return PadImage(w, x);
    case 10:
      return w.OneIn(2) ? ChannelsFirst(w, x) : w.Slice(x, axis, 0, 1000000, 2);
    default:
      return w.OneIn(3) ? w.Binary("multiply", x, w.Unary("sigmoid", x)) : w.Unary(AnyActivation(w), x);
  }
}

Item StaticLayers(Writer& w, Item x) {
  Encoding encoding(w);
  x = Rounded(w, w.Cast(Image(w, x), w.Mostly(DType::kF32, DType::kF16)), encoding);
  for (int left = w.Between(1, 4); left > 0 && x.count() <= w.most_elements(); --left) {
    x = StaticLayer(w, x);
    if (w.OneIn(3)) x = w.Unary(w.OneOf({"clamp beta=inf", "clamp beta=1.5", "clamp alpha=-0.5 beta=0.75"}), x);
    if (!w.OneIn(3)) encoding = Encoding(w);
    x = Rounded(w, x, encoding);
  }
  return x;
}

// Adds static layers with dead channels, which no later step reads.
Item PrunedStaticLayers(Writer& w, Item x) {
  x = Rounded(w, w.Cast(Image(w, x), DType::kF32), Encoding(w));
  const auto scope = static_cast<ptrdiff_t>(w.scope.size());
  for (int left = w.Between(2, 4); left > 0 && x.count() <= w.most_elements(); --left) {
    const Item y = Rounded(w, Conv(w, x, AnyInt8Weight<true>), Encoding(w));
    if (y.shape == x.shape && w.OneIn(2)) {
      x = Rounded(w, w.Binary("add", x, y), Encoding(w));
    } else {
      x = w.OneIn(2) ? y : Rounded(w, w.OneIn(2) ? Pool(w, y) : w.Unary(AnyActivation(w), y), Encoding(w));
    }
  }
  if (w.scope.end() - w.scope.begin() > scope) w.scope.erase(w.scope.begin() + scope, w.scope.end() - 1);
  return x;
}

Item RoundedDynamically(Writer& w, const Item& x, int first_axis) {
  Extents shape = x.shape;
  std::fill(shape.begin() + first_axis, shape.end(), 1);
  const DType dtype = w.OneIn(4) ? DType::kU8 : DType::kI8;
  const std::string range = dtype == DType::kU8 ? "min=0 max=255" : w.OneOf({"min=-128 max=127", "min=-127 max=127"});
  const Items chosen = w.EmitAll({{"", DType::kF32, shape}, {"", DType::kI32, shape}},
                                 Format("choose_quantization({}) first_axis={} {} least_scale=1e-7 from_either_end={}",
                                        x.name, first_axis, range, w.OneIn(2)));
  const std::string operands = chosen[0].name + ", " + chosen[1].name;
  const Item levels = w.Emit(
      dtype, x.shape,
      Format("quantize({}, {}) dtype={} {}", x.name, operands, dtype, w.Mostly<std::string>(range, "min=0 max=100")));
  return w.Emit(x.dtype, x.shape,
                Format("dequantize({}, {}) dtype={}", levels.name, w.Mostly(operands, chosen[0].name), x.dtype));
}

Item DynamicLinear(Writer& w, Item x) {
  x = w.OneIn(3) ? w.Refit(x, w.AnyFloat(), {w.AnyExtent(), w.OneOf({32, 64, 96})}) : Rows(w, x);
  x = RoundedDynamically(w, x, w.OneIn(2) ? x.rank() - 1 : w.Below(x.rank()));
  const Item y = Linear(w, x, w.OneIn(2) ? Int8Weight : GroupedWeight);
  return w.OneIn(2) ? y : w.Unary(AnyActivation(w), w.Binary("add", y, w.BroadcastingTo(y.dtype, y.shape)));
}

Item DynamicConv(Writer& w, Item x) {
  x = Image(w, x);
  x = RoundedDynamically(w, x, w.Mostly(w.Below(2), 2));
  return Conv(w, x, Int8Weight);
}

// Adds a static or dynamic conv with enough channels and pixels for Winograd's method, on CPUs that have it for int8.
Item WideInt8Conv(Writer& w, Item x) {
  x = w.Refit(x, w.Mostly(DType::kF32, DType::kF16),
              {w.Between(1, 2), w.Between(7, 9), w.Between(7, 12), w.OneOf({20, 24, 68})});
  const bool is_static = w.OneIn(2);
  x = is_static ? Rounded(w, x, Encoding(w)) : RoundedDynamically(w, x, w.Below(2));
  const Extent filters = w.OneOf({3, 16, 21});
  const Item weight = Int8Weight(w, x.dtype, {filters, 3, 3, x.shape[3]});
  const Item y = w.Emit(x.dtype, {x.shape[0], x.shape[1], x.shape[2], filters},
                        Format("conv({}, {}) stride=[1,1] dilation=[1,1] pad_before=[1,1] pad_after=[1,1] groups=1",
                               x.name, weight.name));
  return is_static ? Rounded(w, y, Encoding(w)) : y;
}

Item SixteenBitConv(Writer& w, Item x) {
  x = w.Cast(Image(w, x), DType::kF32);
  const DType dtype = w.OneOf({DType::kI16, DType::kU16});
  const int lowest = dtype == DType::kI16 ? INT16_MIN : 0;
  const std::string operands = Format("f32(0.000244140625), i32({})", lowest + w.OneOf({0, 30001, 32768}));
  const Item levels =
      w.Emit(dtype, x.shape,
             Format("quantize({}, {}) dtype={} min={} max={}", x.name, operands, dtype, lowest, lowest + UINT16_MAX));
  return Conv(w, w.Emit(x.dtype, x.shape, Format("dequantize({}, {}) dtype=f32", levels.name, operands)), Int8Weight);
}

// Adds a weight-only quantized matmul whose weights are too large to be dequantized ahead of time.
Item WeightOnlyLinear(Writer& w, Item x) {
  x = w.Refit(x, w.AnyFloat(), {w.Between(1, 9), w.OneOf({128, 150, 160})});
  const Extents shape = {w.OneOf({48, 57, 70}), x.shape[1]};
  const Item weight = w.OneOf({&Int8Weight, &GroupedWeight, &SpelledWeight})(w, x.dtype, shape);
  return w.MatMul(x, w.Permute(weight, {1, 0}), w.OneIn(2) ? Item() : w.Exactly(x.dtype, {shape[0]}));
}

}  // namespace

Steps QuantizedSteps() {
  return {{7, StaticLayers},     {3, DynamicLinear},      {2, DynamicConv}, {1, SixteenBitConv},
          {1, WeightOnlyLinear}, {2, PrunedStaticLayers}, {1, WideInt8Conv}};
}

}  // namespace preheat::random_graphs
