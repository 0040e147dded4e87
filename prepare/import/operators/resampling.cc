// Lowers resizing by interpolation, and grid sampling.
#include <algorithm>

#include "kernels/portable/grid_sample.h"
#include "kernels/portable/resize.h"
#include "prepare/import/operators/layers.h"
#include "prepare/import/operators/list.h"
#include "prepare/import/operators/selection.h"

namespace preheat {
namespace {

struct Method {
  ResizeMode mode;
  bool antialias = false;
  bool align_corners = false;
  bool strict_scales = false;

  bool blends() const { return mode == ResizeMode::kLinear || mode == ResizeMode::kCubic; }
};

// The requested output size and scale factor of one axis. Zero means unspecified.
struct Target {
  Dim size;
  double scale = 0;
};

Value* ResizeImage(Builder& b, Value* x, const Method& method, const Target& height, const Target& width) {
  Dynamic<ResizeAttributes> resize;
  resize.mode = method.mode;
  resize.antialias = method.antialias;
  resize.align_corners = method.align_corners;
  resize.strict_scales = method.strict_scales;
  resize.Set(resize.height, height.size);
  resize.Set(resize.width, width.size);
  resize.height_scale = height.scale;
  resize.width_scale = width.scale;
  return b.Add(kResize, {x}, resize);
}

// Resizes each plane of x[N, D, H, W, C], and then the depth.
Value* ResizeVolume(Builder& b, Value* x, const Method& method, const std::vector<Target>& targets) {
  const DType dtype = x->type.dtype;
  const Dims in = ShapeOf(b, x);
  if (method.blends()) x = Cast(b, x, OpMathType(dtype));
  x = Reshape(b, x, {Compute(b, BinaryOp::kMultiply, in[0], in[1]), in[2], in[3], in[4]});
  x = ResizeImage(b, x, method, targets[1], targets[2]);
  const Dim height = SizeOf(b, x, 1);
  const Dim width = SizeOf(b, x, 2);
  const Dim area = Compute(b, BinaryOp::kMultiply, height, width);
  x = ResizeImage(b, Reshape(b, x, {in[0], in[1], area, in[4]}), method, targets[0], {area});
  return Cast(b, Reshape(b, x, {in[0], SizeOf(b, x, 1), height, width, in[4]}), dtype);
}

// The arguments are the input, output_size?, align_corners for the linear and cubic modes only, and then either
// scale_factors? or one optional scale for each axis.
void Upsample(OpCall& call, Method method, int spatial_rank) {
  Builder& b = call.b;
  Value* x = ChannelsLast(b, TensorOfRank(call, 0, spatial_rank + 2, spatial_rank + 2));
  method.align_corners = method.blends() && call.Bool(2);
  method.strict_scales = method.mode == ResizeMode::kNearest && spatial_rank != 2;
  const size_t first_scale = method.blends() ? 3 : 2;
  const Dims sizes = call.IsNone(1) ? Dims(spatial_rank) : SpatialDims(call, 1, spatial_rank);
  std::vector<double> scales;
  if (call.argument(first_scale).kind == Argument::Kind::kList) {
    scales = call.Doubles(first_scale);
  } else {
    for (size_t i = first_scale; i < first_scale + spatial_rank; ++i) {
      scales.push_back(call.IsNone(i) ? 0 : std::max(call.Double(i), 0.0));
    }
  }
  if (scales.size() != sizes.size()) b.Fail(BadModel("{} scales are given for {} axes", scales.size(), sizes.size()));
  if (!b.ok()) return;

  std::vector<Target> targets(spatial_rank);
  for (int axis = 0; axis < spatial_rank; ++axis) targets[axis] = {sizes[axis], scales[axis]};
  if (spatial_rank == 1) {
    x = Select(b, ResizeImage(b, Unsqueeze(b, x, 1), method, {1}, targets[0]), 1, 0);
  } else {
    x = spatial_rank == 2 ? ResizeImage(b, x, method, targets[0], targets[1]) : ResizeVolume(b, x, method, targets);
  }
  call.Return(ChannelsFirst(b, x));
}

template <ResizeMode kMode, int kSpatialRank, bool kAntialias = false>
void LowerUpsample(OpCall& call) {
  Upsample(call, {kMode, kAntialias}, kSpatialRank);
}

// The arguments are (input, grid, interpolation_mode, padding_mode, align_corners).
void LowerGridSampler(OpCall& call) {
  Builder& b = call.b;
  const GridSampleAttributes sample{GridInterpolation{call.Int(2)}, GridPadding{call.Int(3)}, call.Bool(4)};
  call.Return(ChannelsFirst(b, b.Add(kGridSample, {ChannelsLast(b, call.Tensor(0)), call.Tensor(1)}, sample)));
}

constexpr Operator kOperators[] = {
    {"aten::_upsample_bicubic2d_aa.out", LowerUpsample<ResizeMode::kCubic, 2, true>},
    {"aten::_upsample_bilinear2d_aa.out", LowerUpsample<ResizeMode::kLinear, 2, true>},
    {"aten::_upsample_nearest_exact1d.out", LowerUpsample<ResizeMode::kNearestExact, 1>},
    {"aten::_upsample_nearest_exact2d.out", LowerUpsample<ResizeMode::kNearestExact, 2>},
    {"aten::_upsample_nearest_exact3d.out", LowerUpsample<ResizeMode::kNearestExact, 3>},
    {"aten::grid_sampler_2d.out", LowerGridSampler},
    {"aten::grid_sampler_3d.out", LowerGridSampler},
    {"aten::upsample_bicubic2d.out", LowerUpsample<ResizeMode::kCubic, 2>},
    {"aten::upsample_bicubic2d.vec_out", LowerUpsample<ResizeMode::kCubic, 2>},
    {"aten::upsample_bilinear2d.out", LowerUpsample<ResizeMode::kLinear, 2>},
    {"aten::upsample_bilinear2d.vec_out", LowerUpsample<ResizeMode::kLinear, 2>},
    {"aten::upsample_linear1d.out", LowerUpsample<ResizeMode::kLinear, 1>},
    {"aten::upsample_nearest1d.out", LowerUpsample<ResizeMode::kNearest, 1>},
    {"aten::upsample_nearest2d.out", LowerUpsample<ResizeMode::kNearest, 2>},
    {"aten::upsample_nearest2d.vec_out", LowerUpsample<ResizeMode::kNearest, 2>},
    {"aten::upsample_nearest3d.out", LowerUpsample<ResizeMode::kNearest, 3>},
    {"aten::upsample_trilinear3d.out", LowerUpsample<ResizeMode::kLinear, 3>},
};

}  // namespace

OperatorTable ResamplingOperators() { return Selected<kOperators>(); }

}  // namespace preheat
