#include "kernels/cpu/image/vector_grid_sample.h"

#include "kernels/cpu/axis/lines.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/image/sample_loops.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {
namespace {

Status InferGridSample(const Call& call, Results& results) {
  PREHEAT_TRY(InferAsReplaced(call, results));
  const bool is_cubic = call.attributes<GridSampleAttributes>().interpolation == GridInterpolation::kCubic;
  if (call.input(0).dtype == DType::kF32 && !(is_cubic && call.input(0).rank == 5)) return Ok();
  return Failure(Code::kUnsupported, "the image must be f32, and not a volume that is sampled by cubics");
}

// Blending needs adjacent channels. Picking the nearest pixel would gain less than a copy of the image costs.
int UnitAxis(const Call& call, size_t operand) {
  const bool picks = call.attributes<GridSampleAttributes>().interpolation == GridInterpolation::kNearest;
  return operand == 1 || (operand == 0 && picks) ? kAnyAxis : call.input(0).rank - 1;
}

Status RunGridSample(const Call& call) {
  const Tensor& x = call.input(0);
  const Tensor& grid = call.input(1);
  const Tensor& result = call.output();
  SampledPlaces image{};
  image.sample = call.attributes<GridSampleAttributes>();
  image.rank = x.rank - 2;
  image.channels = x.size(-1);
  image.channel_stride = x.stride(-1);
  if (x.ExtentBytes() / int64_t{sizeof(float)} >= SampledPlaces::kMaxExtent) return kGridSample.run(call);
  for (int64_t axis = 0; axis < image.rank; ++axis) {
    const int64_t size = x.size(-2 - axis);
    if (size >= SampledPlaces::kMaxSize) return kGridSample.run(call);
    image.sizes[axis] = static_cast<int32_t>(size);
    image.strides[axis] = static_cast<int32_t>(size > 1 ? x.stride(-2 - axis) : 0);
  }

  // The batch is an axis of the walk, which no run crosses unless an image has only one place.
  LocalTensor images(RowsOf(x));
  std::fill(images.own_sizes + 1, images.own_sizes + images.rank, 1);
  const Tensor pixels = RowsOf(result);
  const Tensor points = RowsOf(grid);
  const StridedWalk in_order({&pixels, &points, &images}, StridedWalk::Order::kRowMajor);
  const StridedWalk reordered = WithLongRuns(in_order, 3);
  const StridedWalk& walk = reordered.run_stride(2) == 0 ? reordered : in_order;
  constexpr int64_t kWidth = 4 * SampledPlaces::kCapacity;
  const int64_t width = walk.run_stride(2) == 0 ? kWidth : 1;
  ForEachGroup(call, walk, width, image.channels + 4, [&](const int64_t* offsets, int64_t count, std::byte*) {
    alignas(kAlignment) float coordinates[kMaxSpatialRank * kWidth];
    SampledPlaces places = image;
    places.image = x.as<float>() + offsets[2];
    places.coordinate_stride = RoundUp(count, kMaxLanes);
    places.out_stride = walk.run_stride(0);
    if (count < places.coordinate_stride) std::fill_n(coordinates, image.rank * places.coordinate_stride, 0);
    LoadPanel({grid, offsets[1], grid.stride(-1), walk.run_stride(1)}, image.rank, count,
              {coordinates, places.coordinate_stride});
    for (int64_t first = 0; first < count; first += SampledPlaces::kCapacity) {
      places.coordinates = coordinates + first;
      places.count = std::min(SampledPlaces::kCapacity, count - first);
      places.out = result.as<float>() + offsets[0] + first * places.out_stride;
      HostLoops<SampleLoops>().sample(places);
    }
  });
  return Ok();
}

}  // namespace

constexpr Kernel kVectorGridSample = Kernel("vector_grid_sample")
                                         .Replaces(kGridSample)
                                         .Attributes<GridSampleAttributes>(PREHEAT_GRID_SAMPLE_FIELDS)
                                         .Inputs(2)
                                         .Infer(InferGridSample)
                                         .Run(RunGridSample)
                                         .NeedsUnitAxis(UnitAxis);

}  // namespace preheat
