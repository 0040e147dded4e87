// The steps that add matmuls, convs, pools and norms, with the nodes that importers and networks put around them.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/random_graphs/steps.h"

namespace preheat::random_graphs {
namespace {

Item FloatWeight(Writer& w, DType dtype, const Extents& shape) {
  if (w.OneIn(10)) return w.Exactly(dtype, shape);
  const Item weight{"", dtype, shape};
  const double most = std::ldexp(1.0, -std::ilogb(weight.count() / shape[0].bound) / 2);
  return w.Constant(dtype, shape, -most, most);
}

Item AnyBias(Writer& w, DType dtype, const Extent& size) {
  return w.OneIn(3) ? Item() : w.OneIn(8) ? w.Exactly(dtype, {size}) : w.Constant(dtype, {size});
}

// Adds any of a batch norm, a residual and an activation, which may be fused into y's node.
Item Epilogue(Writer& w, Item y, int channel_axis) {
  Extents channels(y.rank() - channel_axis, 1);
  if (y.shape[channel_axis].known()) channels[0] = y.shape[channel_axis];
  for (int left = w.Below(4); left > 0; --left) {
    const Extents shape = w.Mostly(channels, Extents());
    if (w.OneIn(3)) {
      y = w.Commuted(w.Mostly("add", "subtract"), y,
                     w.OneIn(3) ? w.BroadcastingTo(y.dtype, y.shape) : w.Exactly(y.dtype, y.shape));
    } else if (w.OneIn(4)) {
      y = w.Binary("divide", y, w.Constant(y.dtype, shape, 0.5, 2));
    } else {
      y = w.Commuted(w.OneOf({"multiply", "add", "subtract"}), y, w.Constant(y.dtype, shape));
    }
  }
  if (w.OneIn(2)) y = w.Unary(AnyActivation(w), y);
  return w.OneIn(3) ? w.Cast(Formula(w, y), y.dtype) : y;
}

Item InEitherLayout(Writer& w, const Item& image) {
  // A conv of fewer spatial axes is exported between views that add and drop an axis.
  if (w.OneIn(6)) return w.Select(Epilogue(w, w.Unsqueeze(image, 1), image.rank()), 1, 0);
  return w.OneIn(2) ? Epilogue(w, image, image.rank() - 1) : Epilogue(w, ChannelsFirst(w, image), 1);
}

// How a window moves over the spatial axes of an image, and the sizes that result.
struct Window {
  Window(Writer& w, const Item& image, bool is_plain, bool transposed, bool is_pool) : shape(image.shape) {
    for (int axis = 1; axis + 1 < image.rank(); ++axis) {
      const int64_t size = image.shape[axis].bound;
      int64_t tap_count = is_plain ? 3 : w.OneOf({1, 1, 2, 3, 3, 5});
      const int64_t step = is_plain ? 1 : w.OneOf({1, 1, 2, 3});
      const int64_t gap = is_plain || is_pool ? 1 : w.OneOf({1, 1, 1, 2});
      const int64_t most_padding = transposed ? (tap_count - 1) / 2 : tap_count / 2;
      before.push_back(is_plain ? 1 : w.Between(0, most_padding));
      after.push_back(w.OneIn(4) && !is_plain ? w.Between(0, most_padding) : before.back());
      const int64_t padding = before.back() + after.back();
      while (!transposed && (tap_count - 1) * gap >= size + padding) --tap_count;
      const int64_t span = (tap_count - 1) * gap + 1;
      shape[axis] =
          shape[axis].Resized(transposed ? (size - 1) * step + span - padding : (size + padding - span) / step + 1);
      taps.push_back(tap_count);
      stride.push_back(step);
      dilation.push_back(gap);
    }
  }

  std::string Text() const {
    return Format("stride={} dilation={} pad_before={} pad_after={}", stride, dilation, before, after);
  }

  Extents shape;
  Integers taps, stride, dilation, before, after;
};

Item ConvLayer(Writer& w, Item x) {
  x = Image(w, x);
  return InEitherLayout(w, Conv(w, w.OneIn(5) ? PadImage(w, x) : x, FloatWeight));
}

// Adds a conv with enough channels and pixels for a Winograd kernel to be chosen.
Item WideConvLayer(Writer& w, Item x) {
  const int64_t side = w.OneOf({5, 10, 12, 16});
  const bool suits_four_points = side == 10;  // Six would need more weights than so small an image pays for.
  x = w.Refit(x, w.AnyFloat(),
              suits_four_points ? Extents{1, side, side, 48}
                                : Extents{1, side - w.Below(2), side - w.Below(3), w.OneOf({16, 24, 33})});
  const Window window(w, x, /*is_plain=*/true, /*transposed=*/false, /*is_pool=*/false);
  const Extent filters = suits_four_points ? 48 : w.OneOf({16, 20, 35});
  const Item weight = FloatWeight(w, x.dtype, {filters, 3, 3, x.shape[3]});
  const Item y = w.Emit(
      x.dtype, {1, x.shape[1], x.shape[2], filters},
      Format("conv({}, {}, {}) {} groups=1", x.name, weight.name, AnyBias(w, x.dtype, filters).name, window.Text()));
  return InEitherLayout(w, y);
}

// Adds a conv that is large enough for a method of its own: one with few filters or small groups, or a window that
// Winograd's method takes in pieces.
Item SpecialConvLayer(Writer& w, Item x) {
  const int64_t rank = w.OneOf({1, 1, 2, 2, 3});
  const bool is_thin = w.OneIn(2);
  const int64_t groups = is_thin ? w.OneOf({1, 1, 4, 8}) : 1;
  const int64_t filters = groups * (is_thin ? w.Between(1, 4) : 16);
  const bool transposed = rank < 3 && w.OneIn(4);
  Extents shape = {1}, weight = {filters};
  Integers stride, dilation, padding;
  for (int64_t axis = 0; axis < rank; ++axis) {
    shape.emplace_back(rank == 1 ? w.Between(90, 100) : w.Between(0, 2) + 16 / rank);
    weight.emplace_back(transposed ? 4 : rank == 1 ? w.OneOf({3, 5, 7}) : w.OneOf({1, 3, 3}));
    stride.push_back(transposed ? 2 : 1);
    dilation.push_back(transposed ? 1 : w.OneOf({1, 1, 2}));
    padding.push_back((weight.back().bound - 1) / 2 * dilation.back());
  }
  shape.emplace_back(32);
  weight.emplace_back(32 / groups);
  x = w.Refit(x, w.AnyFloat(), shape);
  for (int64_t axis = 0; axis < rank; ++axis) shape[1 + axis] = shape[1 + axis].bound * stride[axis];
  shape.back() = filters;
  const Item y =
      w.Emit(x.dtype, shape,
             Format("conv({}, {}, {}) stride={} dilation={} pad_before={} pad_after={} groups={} transposed={}", x.name,
                    FloatWeight(w, x.dtype, weight).name, AnyBias(w, x.dtype, filters).name, stride, dilation, padding,
                    padding, groups, transposed));
  return InEitherLayout(w, y);
}

// Adds an inverted bottleneck whose expanded tensor is large enough for the convs to be fused.
Item Bottleneck(Writer& w, Item x) {
  if (!w.OneIn(3)) return ConvLayer(w, x);
  const Extent channels = w.OneOf({170, 176});
  x = w.Refit(x, w.AnyFloat(), {1, 24, 25, 2});
  const auto conv = [&](const Item& from, const Extents& weight, const std::string& window, const Extent& groups) {
    return w.Emit(
        x.dtype, {1, 24, 25, weight[0]},
        Format("conv({}, {}, {}) stride=[1,1] dilation=[1,1] {} groups={}", from.name,
               FloatWeight(w, x.dtype, weight).name, AnyBias(w, x.dtype, weight[0]).name, window, groups.bound));
  };
  const size_t scope = w.scope.size();
  Item y = w.Unary(AnyActivation(w), conv(x, {channels, 1, 1, 2}, "", 1));
  y = conv(y, {channels, 3, 1, 1}, "pad_before=[1,0] pad_after=[1,0]", channels);
  y = conv(y, {2, 1, 1, channels}, "", 1);
  w.scope.erase(w.scope.begin() + static_cast<ptrdiff_t>(scope), w.scope.end() - 1);
  return InEitherLayout(w, y);
}

// Masks about half of the filters of a weight, and half of the positions of another axis.
Item PrunedFloatWeight(Writer& w, DType dtype, const Extents& shape) {
  Item weight = FloatWeight(w, dtype, shape);
  for (const int axis : {0, w.OneIn(2) ? 1 : weight.rank() - 1}) {
    Extents mask(weight.rank(), 1);
    mask[axis] = shape[axis];
    weight = w.Binary("multiply", weight, w.Cast(w.Constant(DType::kBool, mask), dtype));
  }
  return weight;
}

// Adds layers with dead channels, and between them nodes that keep channels apart.
Item PrunedLayers(Writer& w, Item x) {
  x = Image(w, x);
  for (int left = w.Between(2, 4); left > 0 && x.count() <= w.most_elements(); --left) {
    const size_t scope = w.scope.size();
    Item y = w.OneIn(4) ? Linear(w, x, PrunedFloatWeight) : Conv(w, x, PrunedFloatWeight);
    if (y.shape == x.shape && w.OneIn(2)) y = w.Commuted(w.Mostly("add", "multiply"), x, y);
    if (w.OneIn(2)) y = w.Binary(w.OneOf({"multiply", "add"}), y, w.Constant(y.dtype, {y.shape.back()}));
    if (w.OneIn(2)) y = w.Unary(AnyActivation(w), y);
    x = w.OneIn(4) ? Pool(w, y) : y;
    if (left > 1 && !w.OneIn(10)) w.scope.resize(scope);
  }
  return x;
}

Item LinearLayer(Writer& w, Item x) {
  x = w.WithRank(w.AsFloat(x), 2, 5);
  const Item y = Linear(w, w.WithKnownSize(x, x.rank() - 1), FloatWeight);
  return Epilogue(w, y, y.rank() - 1);
}

Item BatchedProduct(Writer& w, Item x) {
  if (!IsFloat(x.dtype) && w.OneIn(2)) x = w.Cast(x, DType::kI32);
  x = w.WithRank(x.dtype == DType::kBool ? w.AsFloat(x) : x, 2, 5);
  Extents shape(x.shape.begin() + w.Below(x.rank() - 1), x.shape.end());
  for (Extent& size : shape) size = w.OneIn(4) ? 1 : size;
  shape.end()[-2] = x.shape.back();
  shape.back() = w.AnyExtent();
  const bool squares = x.shape.end()[-2].bound < 70 && w.OneIn(4);
  const Item y = w.MatMul(x, squares ? w.Transpose(x, x.rank() - 2, x.rank() - 1) : w.Exactly(x.dtype, shape));
  return IsFloat(y.dtype) ? Epilogue(w, y, y.rank() - 1) : y;
}

Item PoolLayer(Writer& w, const Item& x) {
  const Item y = Pool(w, Image(w, x));
  return w.OneIn(2) ? y : ChannelsFirst(w, y);
}

Item Resize(Writer& w, Item x) {
  x = Image(w, x, 2);
  const std::string mode = w.OneOf({"nearest", "nearest_exact", "linear", "cubic"});
  const bool blends = mode[0] != 'n';
  const Extents shape = {x.shape[0], w.Between(1, 9), w.Between(1, 9), x.shape[3]};
  return w.Emit(x.dtype, shape,
                Format("resize({}) mode={} height={} width={} align_corners={} antialias={}", x.name, mode,
                       shape[1].bound, shape[2].bound, blends && w.OneIn(2), blends && w.OneIn(5)));
}

Item SampleGrid(Writer& w, Item x) {
  x = Image(w, x, 2);
  const Item grid = w.Exactly(x.dtype, {x.shape[0], 2, 3, 2});
  return w.Emit(x.dtype, {x.shape[0], 2, 3, x.shape[3]},
                Format("grid_sample({}, {}) interpolation={} padding={}", x.name, grid.name,
                       w.OneOf({"linear", "nearest", "cubic"}), w.OneOf({"zeros", "border", "reflection"})));
}

Item Normalize(Writer& w, Item x) {
  x = w.WithRank(w.AsFloat(x), 1, 5);
  const int first_axis = w.OneIn(2) ? x.rank() - 1 : w.Below(x.rank());
  const Extents row(x.shape.begin() + first_axis, x.shape.end());
  const auto operand = [&] { return w.OneIn(2) ? Item() : w.BroadcastingTo(x.dtype, w.Mostly(row, x.shape)); };
  const Item scale = operand();
  const Item y = w.Emit(x.dtype, x.shape,
                        Format("normalize({}, {}, {}) first_axis={} epsilon=0.01 rms={}", x.name, scale.name,
                               operand().name, first_axis, w.OneIn(3)));
  return Epilogue(w, y, w.OneIn(2) ? first_axis : w.Below(x.rank()));
}

Item Attention(Writer& w, Item q) {
  q = w.WithRank(w.AsFloat(q), 4, 4);
  const Extent heads = q.shape[1].known() && w.OneIn(2) ? 1 : q.shape[1];
  const Extent keys = w.is_large() && q.count() < 1000 ? w.Between(250, 270) : w.AnyExtent();
  const Item k = w.Exactly(q.dtype, {q.shape[0], heads, keys, q.shape[3]});
  const Item v = w.Exactly(q.dtype, {q.shape[0], heads, keys, w.AnySize()});
  const Item mask = w.OneIn(2) ? Item() : w.BroadcastingTo(q.dtype, {q.shape[0], q.shape[1], q.shape[2], keys});
  const std::string causal = w.OneIn(2) ? "" : " causal=1 first_position=" + (w.OneIn(2) ? "0" : w.Count().name);
  return w.Emit(q.dtype, {q.shape[0], q.shape[1], q.shape[2], v.shape[3]},
                Format("attention({}, {}, {}, {}) scale=0.25{}", q.name, k.name, v.name, mask.name, causal));
}

}  // namespace

Item Image(Writer& w, const Item& x, int spatial_rank) {
  const int rank = spatial_rank != 0             ? spatial_rank + 2
                   : x.rank() >= 3 && w.OneIn(2) ? x.rank()
                                                 : w.OneOf({3, 4, 4, 4, 5});
  Item image = w.WithRank(w.AsFloat(x), std::min(rank, 5), std::min(rank, 5));
  if (w.OneIn(2)) {
    Integers axes(image.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    image = w.Permute(image, axes);
  }
  return w.WithKnownSize(image, image.rank() - 1);
}

Item ChannelsFirst(Writer& w, const Item& image) {
  Integers axes(image.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return w.Permute(image, axes);
}

Item PadImage(Writer& w, const Item& image) {
  Integers before(image.rank());
  Integers after(image.rank());
  Extents shape = image.shape;
  for (int axis = w.Mostly(1, 0); axis < image.rank() - w.Mostly(1, 0); ++axis) {
    before[axis] = w.Below(3);
    after[axis] = w.Below(2);
    shape[axis] = shape[axis].Resized(shape[axis].bound + before[axis] + after[axis]);
  }
  return w.Emit(image.dtype, shape,
                Format("pad({}, {}({})) mode={} before={} after={}", image.name, image.dtype, w.Mostly(0, 1),
                       w.Mostly("constant", "replicate"), before, after));
}

Item Conv(Writer& w, const Item& image, WeightMaker make_weight) {
  const int64_t channels = image.shape.back().bound;
  const int64_t groups = w.OneIn(4) ? channels : channels % 2 == 0 && w.OneIn(4) ? 2 : 1;
  const bool is_small = image.count() < 500;
  const int64_t filters = groups * (groups > 2 ? w.OneOf({1, 1, 2}) : is_small ? w.AnySize() : w.Between(1, 6));
  const bool transposed = is_small && image.rank() < 5 && w.OneIn(6);
  Window window(w, image, image.rank() < 5 && w.OneIn(4), transposed, /*is_pool=*/false);
  Extents weight_shape(window.taps.begin(), window.taps.end());
  weight_shape.insert(weight_shape.begin(), filters);
  Item weight;
  if (w.OneIn(2)) {
    weight_shape.emplace_back(channels / groups);
    weight = make_weight(w, image.dtype, weight_shape);
  } else {
    weight_shape.insert(weight_shape.begin() + 1, channels / groups);
    Integers axes(image.rank());
    std::iota(axes.begin(), axes.end(), 0);
    std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    weight = w.Permute(make_weight(w, image.dtype, weight_shape), axes);
  }
  window.shape.back() = filters;
  return w.Emit(image.dtype, window.shape,
                Format("conv({}, {}, {}) {} groups={} transposed={}", image.name, weight.name,
                       AnyBias(w, image.dtype, filters).name, window.Text(), groups, transposed));
}

Item Linear(Writer& w, const Item& x, WeightMaker make_weight) {
  const Extent depth = x.shape.back();
  const Extent columns = x.count() / depth.bound < 300 ? w.AnySize() : w.Between(1, 4);
  const Item weight = w.Permute(make_weight(w, x.dtype, {columns, depth}), {1, 0});
  const Item bias = AnyBias(w, x.dtype, columns);
  Extents shape = x.shape;
  shape.back() = columns;
  if (x.rank() == 2 || w.OneIn(3)) return w.MatMul(x, weight, bias);
  if (w.OneIn(3)) {
    Extents repeated = shape;
    repeated.end()[-2] = depth;
    return w.MatMul(x, w.Broadcast(weight, repeated), bias);
  }
  const int64_t rows = x.count() / depth.bound;
  return w.Reshape(w.MatMul(w.Reshape(x, {x.is_static() ? rows : Extent::Varying(rows), depth}), weight, bias), shape);
}

Item Pool(Writer& w, const Item& image) {
  const bool is_maximum = w.OneIn(2);
  Window window(w, image, /*is_plain=*/false, /*transposed=*/false, /*is_pool=*/true);
  std::string attributes = window.Text() + Format(" count_padding={}", w.OneIn(2));
  if (w.OneIn(4)) {
    for (int axis = 1; axis + 1 < image.rank(); ++axis) window.shape[axis] = window.taps[axis - 1] = w.Between(1, 3);
    attributes = "adaptive=1";
  }
  Items results = {{"", image.dtype, window.shape}};
  if (is_maximum && w.OneIn(4)) results.push_back({"", DType::kI64, window.shape});
  return w.EmitAll(results, Format("pool({}) op={} size={} {} with_indices={}", image.name,
                                   is_maximum ? "maximum" : "average", window.taps, attributes, results.size() - 1))[0];
}

Steps LayerSteps() {
  return {{9, ConvLayer},   {1, WideConvLayer},  {1, SpecialConvLayer}, {1, Bottleneck},
          {7, LinearLayer}, {4, BatchedProduct}, {3, PoolLayer},        {2, Resize},
          {1, SampleGrid},  {3, Normalize},      {2, Attention},        {3, PrunedLayers}};
}

}  // namespace preheat::random_graphs
