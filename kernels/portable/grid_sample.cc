#include "kernels/portable/grid_sample.h"

#include <algorithm>
#include <cmath>

#include "kernels/common/tasks.h"
#include "kernels/common/window.h"
#include "kernels/portable/resize_axis.h"

namespace preheat {
namespace {

constexpr int64_t kOutside = -1;

// The input positions that one coordinate reads along its axis, and their weights.
template <typename Working>
struct Taps {
  int count = 1;
  int64_t positions[4] = {};  // A position in the padding is kOutside.
  Working weights[4] = {1};
};

// Brings a position into [0, size - 1], unless the padding is zeros. NaN goes to the start of an image's axis, and to
// the end of a volume's.
template <typename Working>
Working Pad(const GridSampleAttributes& sample, Working position, Working size, bool volume) {
  if (sample.padding == GridPadding::kZeros) return position;
  if (sample.padding == GridPadding::kReflection) {
    const Working low = sample.align_corners != 0 ? 0 : -0.5;
    const Working period = 2 * (sample.align_corners != 0 ? size - 1 : size);
    const Working phase = std::fmod(std::abs(position - low), period);
    position = low + std::min(phase, period - phase);
  }
  if (std::isnan(position)) return volume ? size - 1 : 0;
  return std::clamp<Working>(position, 0, size - 1);
}

template <typename Working>
Taps<Working> TapsAt(const GridSampleAttributes& sample, Working coordinate, int64_t axis_size, bool volume) {
  const auto size = static_cast<Working>(axis_size);
  Working center = sample.align_corners != 0 ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  const bool cubic = sample.interpolation == GridInterpolation::kCubic;
  if (!cubic) center = Pad(sample, center, size, volume);

  Taps<Working> taps;
  taps.count = cubic ? 4 : sample.interpolation == GridInterpolation::kLinear ? 2 : 1;
  const Working base = taps.count == 1 ? std::nearbyint(center) : std::floor(center);
  for (int i = 0; i < taps.count; ++i) {
    const auto shift = static_cast<Working>(cubic ? i - 1 : i);
    const Working distance = center - base - shift;
    if (taps.count > 1) taps.weights[i] = cubic ? CubicWeight(distance) : 1 - std::abs(distance);
    const Working position = cubic ? Pad(sample, base + shift, size, volume) : base + shift;
    const bool inside = position >= 0 && position < size;
    taps.positions[i] = inside ? std::min(static_cast<int64_t>(position), axis_size - 1) : kOutside;
  }
  return taps;
}

// Computes one pixel of the result. All three tensors have been padded to three spatial axes.
template <typename Working>
void SamplePixel(const GridSampleAttributes& sample, const Tensor& x, const Tensor& grid, const Tensor& result,
                 const Pixel& pixel) {
  const int64_t spatial_rank = grid.size(-1);
  Taps<Working> taps[kMaxSpatialRank];
  for (int64_t axis = 0; axis < spatial_rank; ++axis) {
    const int64_t offset = pixel.OffsetIn(grid) + (spatial_rank - 1 - axis) * grid.stride(-1);
    taps[axis] = TapsAt(sample, Load<Working>(grid, offset), x.sizes[axis + 1], spatial_rank == 3);
  }
  InRuns(x.size(-1), [&](int64_t first, int64_t count) {
    Working sums[kRunCapacity] = {};
    for (int corner = 0; corner < taps[0].count * taps[1].count * taps[2].count; ++corner) {
      Pixel source{pixel.batch, {}};
      Working weight = 1;
      bool inside = true;
      for (int axis = 0, rest = corner; axis < kMaxSpatialRank; rest /= taps[axis++].count) {
        source.at[axis] = taps[axis].positions[rest % taps[axis].count];
        weight *= taps[axis].weights[rest % taps[axis].count];
        inside = inside && source.at[axis] != kOutside;
      }
      // PyTorch multiplies the zero padding by its weight, which matters if that is NaN, except in trilinear sampling.
      if (!inside && spatial_rank == 3 && sample.interpolation == GridInterpolation::kLinear) continue;
      Working values[kRunCapacity] = {};
      if (inside) LoadRun(x, source.OffsetIn(x) + first * x.stride(-1), x.stride(-1), count, values);
      for (int64_t i = 0; i < count; ++i) sums[i] += weight * values[i];
    }
    StoreRun(sums, count, result, pixel.OffsetIn(result) + first * result.stride(-1), result.stride(-1));
  });
}

Status RunGridSample(const Call& call) {
  const auto sample = call.attributes<GridSampleAttributes>();
  const LocalTensor x = WithThreeSpatialAxes(call.input(0));
  const LocalTensor grid = WithThreeSpatialAxes(call.input(1));
  const LocalTensor result = WithThreeSpatialAxes(call.output());
  const auto sample_pixel = IsDouble(x.dtype) ? SamplePixel<double> : SamplePixel<float>;
  ForEachRange(call, Pixel::CountIn(result), kRunCapacity + x.size(-1), [&](int64_t begin, int64_t end, std::byte*) {
    for (int64_t n = begin; n < end; ++n) sample_pixel(sample, x, grid, result, Pixel::Numbered(n, result));
  });
  return Ok();
}

Status InferGridSample(const Call& call, Results& results) {
  const auto sample = call.attributes<GridSampleAttributes>();
  const Tensor& x = call.input(0);
  const Tensor& grid = call.input(1);
  PREHEAT_TRY(CheckSpatialRank(x));
  if (!InRange(sample.interpolation, GridInterpolation::kCubic) || !InRange(sample.padding, GridPadding::kReflection)) {
    return Invalid("interpolation {} with padding {} is not a way to sample", sample.interpolation, sample.padding);
  }
  if (!IsFloat(x.dtype) || grid.dtype != x.dtype) return Invalid("the input and the grid must have one float dtype");
  if (grid.rank != x.rank || !call.Agree(grid.sizes[0], x.sizes[0]) || !call.Agree(grid.size(-1), x.rank - 2)) {
    return Invalid("the grid must have rank {}, a batch of {} and {} coordinates", x.rank, x.sizes[0], x.rank - 2);
  }
  for (int axis = 1; axis < x.rank - 1; ++axis) {
    if (x.sizes[axis] == 0 && !call.sizes_are_bounds) return Invalid("spatial axis {} is empty", axis - 1);
  }
  results.Add(x.dtype, grid.shape()).sizes[x.rank - 1] = x.size(-1);
  return Ok();
}

}  // namespace

constexpr Kernel kGridSample = Kernel("grid_sample")
                                   .Attributes<GridSampleAttributes>(PREHEAT_GRID_SAMPLE_FIELDS)
                                   .Inputs(2)
                                   .Infer(InferGridSample)
                                   .Run(RunGridSample);

}  // namespace preheat
