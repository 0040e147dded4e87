#include "kernels/cpu/elementwise/vector_resize.h"

#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"
#include "kernels/cpu/elementwise/convert.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/isa/vector_kernels.h"
#include "kernels/portable/resize_axis.h"

namespace preheat {
namespace {

BlendTaps TapsOf(ResizeMode mode, const ResizeAxis<float>& axis, int64_t position, int64_t stride) {
  if (mode != ResizeMode::kLinear && mode != ResizeMode::kCubic) return {axis.Nearest(position) * stride, 1, {1}};
  const ResizeAxis<float>::Taps taps = axis.TapsAt(position);
  BlendTaps blend{taps.first * stride, std::min<int64_t>(taps.count, BlendTaps::kCapacity), {}};
  for (int64_t i = 0; i < blend.count; ++i) blend.weights[i] = axis.Weight(taps, taps.first + i);
  return blend;
}

int64_t TableBytes(const Call& call) { return SaturatingMultiply(call.output().sizes[2], sizeof(BlendTaps)); }

// The taps of each column, the widened input, and for each worker a row to narrow.
Scratch ResizeScratch(const Call& call) {
  const Tensor& result = call.output();
  const int64_t row_bytes = SaturatingMultiply(SaturatingMultiply(result.sizes[2], result.sizes[3]), sizeof(float));
  return {SaturatingAdd(TableBytes(call), InputAsF32Bytes(call)), result.dtype == DType::kF32 ? 0 : row_bytes};
}

Status InferVectorResize(const Call& call, Results& results) {
  if (call.attributes<ResizeAttributes>().antialias == 0) return InferAsReplacedInFloats(call, results);
  return Failure(Code::kUnsupported, "antialiasing has no vector form");
}

Status RunResize(const Call& call) {
  const auto resize = call.attributes<ResizeAttributes>();
  const LocalTensor x = InputAsF32(call, call.shared_scratch + TableBytes(call));
  const Tensor& result = call.output();
  const int64_t height = result.sizes[1];
  const int64_t width = result.sizes[2];
  const int64_t channels = result.sizes[3];
  const ResizeAxis<float> rows(resize, x.sizes[1], height, resize.height_scale);
  const ResizeAxis<float> columns(resize, x.sizes[2], width, resize.width_scale);
  auto* across = reinterpret_cast<BlendTaps*>(call.shared_scratch);
  for (int64_t column = 0; column < width; ++column)
    across[column] = TapsOf(resize.mode, columns, column, x.strides[2]);

  const bool narrows = result.dtype != DType::kF32;
  ForEachRange(call, result.sizes[0] * height, width * channels, [&](int64_t begin, int64_t end, std::byte* scratch) {
    for (int64_t line = begin; line < end; ++line) {
      const int64_t offset = line / height * result.strides[0] + line % height * result.strides[1];
      float* to = TargetOfRun(result, offset, 1, reinterpret_cast<float*>(scratch));
      HostVectorKernels().blend({x.as<float>() + line / height * x.strides[0], x.strides[1], x.strides[2], channels,
                                 TapsOf(resize.mode, rows, line % height, x.strides[1]), across, width, to,
                                 narrows ? channels : result.strides[2]});
      for (int64_t column = 0; narrows && column < width; ++column) {
        FinishRun(to + column * channels, channels, result, offset + column * result.strides[2], 1);
      }
    }
  });
  return Ok();
}

}  // namespace

constexpr Kernel kVectorResize = Kernel("vector_resize")
                                     .Replaces(kResize)
                                     .Attributes<ResizeAttributes>(PREHEAT_RESIZE_FIELDS)
                                     .Inputs(1)
                                     .Infer(InferVectorResize)
                                     .Run(RunResize)
                                     .NeedsScratch(ResizeScratch)
                                     .NeedsUnitAxis(LastAxisOfEach);

}  // namespace preheat
