#include "kernels/cpu/elementwise/vector_pool.h"

#include "kernels/common/shape_rules.h"
#include "kernels/common/tasks.h"
#include "kernels/common/wrapping.h"
#include "kernels/cpu/elementwise/float_runs.h"
#include "kernels/cpu/image/pool_loops.h"
#include "kernels/cpu/simd/dispatch.h"
#include "kernels/portable/pool.h"

namespace preheat {
namespace {

// The most taps that are added in f32.
constexpr int64_t kMaxTaps = 64;

// The average of a larger region, from pieces of its lines.
void AverageInPieces(const LayerLoops& kernels, const FoldRegion& region, int64_t channels, float* to) {
  InRuns(channels, [&](int64_t channel, int64_t count) {
    double sums[kRunCapacity] = {};
    float parts[kRunCapacity] = {};
    for (int64_t line = 0; line < region.counts[0] * region.counts[1]; ++line) {
      const int64_t start =
          channel + line / region.counts[1] * region.strides[0] + line % region.counts[1] * region.strides[1];
      for (int64_t tap = 0; tap < region.counts[2]; tap += kMaxTaps) {
        const std::byte* first = static_cast<const std::byte*>(region.first) +
                                 (start + tap * region.strides[2]) * ElementBytes(region.dtype);
        const FoldRegion piece{
            first,       {1, 1, std::min(kMaxTaps, region.counts[2] - tap)}, {0, 0, region.strides[2]}, nullptr, 1,
            region.dtype};
        kernels.fold_columns(FoldOp::kSum, piece, count, parts);
        for (int64_t i = 0; i < kRunCapacity; ++i) sums[i] += parts[i];
      }
    }
    for (int64_t i = 0; i < count; ++i) to[channel + i] = static_cast<float>(sums[i] / region.divisor);
  });
}

class Pooling {
 public:
  explicit Pooling(const Call& call)
      : pool_(call.attributes<PoolAttributes>()),
        x_(call.input(0)),
        result_(call.output()),
        indices_(call.output(call.outputs.size() - 1)),
        last_(result_.rank - 2) {}

  void Run(const Call& call) const {
    const int64_t pixels = result_.ElementCount() / result_.size(-1);
    const int64_t width = result_.sizes[last_];
    const int64_t inner_end = EndOfWholeWindows();
    const int64_t work = result_.size(-1) + x_.ElementCount() / pixels / 4;
    ForEachRange(call, pixels, work, [&](int64_t begin, int64_t end, std::byte* /*scratch*/) {
      for (int64_t pixel = begin; pixel < end;) {
        const Place line = LineNumbered(pixel / width);
        for (int64_t column = pixel % width; column < width && pixel < end;) {
          Place place = line;
          Enter(last_, column, place);
          const bool is_whole = column < inner_end && place.region.counts[2] == pool_.size[last_ - 1];
          const int64_t count = is_whole ? std::min({inner_end - column, width - column, end - pixel}) : 1;
          ComputeRun(place, count);
          column += count;
          pixel += count;
        }
      }
    });
  }

 private:
  // A pixel of the result and its window, which are found an axis at a time.
  struct Place {
    int64_t x_offset = 0;
    int64_t result_offset = 0;
    int64_t index_offset = 0;
    int64_t counted = 1;
    FoldRegion region{nullptr, {1, 1, 1}, {}};
    int64_t position = 0;  // These two give the row-major positions of the window's pixels.
    int32_t position_strides[kMaxSpatialRank] = {};
  };

  // The first column of the result whose window passes the end of the input. No two adaptive windows need be alike.
  int64_t EndOfWholeWindows() const {
    if (pool_.adaptive != 0) return 0;
    const Window& window = pool_.window;
    const int axis = last_ - 1;
    const int64_t slack =
        x_.sizes[last_] + window.pad_before[axis] - (pool_.size[axis] - 1) * window.dilation[axis] - 1;
    return slack < 0 ? 0 : slack / window.stride[axis] + 1;
  }

  Place LineNumbered(int64_t number) const {
    Place line;
    for (int axis = last_ - 1; axis > 0; number /= result_.sizes[axis--])
      Enter(axis, number % result_.sizes[axis], line);
    line.x_offset += number * x_.strides[0];
    line.result_offset += number * result_.strides[0];
    line.index_offset += number * indices_.strides[0];
    return line;
  }

  void Enter(int axis, int64_t position, Place& place) const {
    const PoolSpan span = PoolSpanAt(pool_, axis - 1, x_.sizes[axis], position);
    const int slot = kMaxSpatialRank - (x_.rank - 1 - axis);
    place.region.counts[slot] = span.count;
    if (span.count > 0) place.x_offset += span.first * x_.strides[axis];
    if (span.count > 1) place.region.strides[slot] = span.step * x_.strides[axis];
    place.result_offset += position * result_.strides[axis];
    place.counted *= span.divisor;
    if (pool_.with_indices == 0) return;
    int64_t area = 1;
    for (int inner = axis + 1; inner <= last_; ++inner) area *= x_.sizes[inner];
    place.index_offset += position * indices_.strides[axis];
    place.position = WrappingAdd(place.position, WrappingMultiply(span.first, area));
    if (span.count > 1) place.position_strides[slot] = static_cast<int32_t>(span.step * area);
  }

  // Computes `count` pixels of a line, whose windows differ only by where they begin. If both they and their windows
  // are adjacent, they count as one pixel of many channels.
  void ComputeRun(Place& place, int64_t count) const {
    const int64_t channels = result_.size(-1);
    const int64_t stride = count > 1 ? pool_.window.stride[last_ - 1] : 0;
    const int64_t x_step = stride * x_.strides[last_];
    const int64_t result_step = result_.strides[last_];
    if (pool_.with_indices != 0) {
      place.region.first = x_.at(place.x_offset);
      return HostLoops<PoolLoops>().find_maxima({place.region, x_step, place.position, place.position_strides, stride,
                                                 count, channels, result_.as<float>() + place.result_offset,
                                                 result_step, indices_.as<int64_t>() + place.index_offset,
                                                 indices_.strides[last_]});
    }
    if (x_step == channels && result_step == channels) return Compute(place, count * channels);
    for (; count > 0; --count, place.x_offset += x_step, place.result_offset += result_step) Compute(place, channels);
  }

  void Compute(Place& place, int64_t channels) const {
    FoldRegion& region = place.region;
    region.dtype = x_.dtype;
    if (f16_ != nullptr && pool_.op == PoolOp::kMaximum) {
      region.first = x_.at(place.x_offset);
      return f16_->maximum_of_columns(region, channels, result_.as<Float16>() + place.result_offset);
    }
    region.divisor = static_cast<float>(pool_.divisor != 0 ? pool_.divisor : std::max<int64_t>(place.counted, 1));
    const FoldOp op = pool_.op == PoolOp::kMaximum ? FoldOp::kMaximum : FoldOp::kSum;
    const bool large = op == FoldOp::kSum && region.counts[0] * region.counts[1] * region.counts[2] > kMaxTaps;
    const int64_t step = result_.dtype == DType::kF32 ? channels : RunBuffer::kCapacity;
    for (int64_t channel = 0; channel < channels; channel += step) {
      RunBuffer buffer;
      const int64_t count = std::min(step, channels - channel);
      float* to = TargetOfRun(result_, place.result_offset + channel, 1, buffer.values);
      region.first = x_.at(place.x_offset + channel);
      large ? AverageInPieces(kernels_, region, count, to) : kernels_.fold_columns(op, region, count, to);
      FinishRun(to, count, result_, place.result_offset + channel, 1);
    }
  }

  const LayerLoops& kernels_ = HostLayerLoops();
  PoolAttributes pool_;
  const Tensor& x_;
  const Tensor& result_;
  const Tensor& indices_;  // Without indices, this is the result again.
  int last_;               // The last spatial axis.
  const F16Kernels* f16_ = x_.dtype == DType::kF16 ? HostF16Kernels() : nullptr;
};

Status InferVectorPool(const Call& call, Results& results) {
  if (call.attributes<PoolAttributes>().with_indices == 0) return InferAsReplacedInFloats(call, results);
  PREHEAT_TRY(InferAsReplaced(call, results));
  if (call.input(0).dtype == DType::kF32 && call.input(0).ElementCount() <= INT32_MAX) return Ok();
  return Failure(Code::kUnsupported, "a pool with indices must be of under 2^31 f32 elements");
}

Status RunPool(const Call& call) {
  Pooling(call).Run(call);
  return Ok();
}

}  // namespace

constexpr Kernel kVectorPool = Kernel("vector_pool")
                                   .Replaces(kPool)
                                   .Attributes<PoolAttributes>(PREHEAT_POOL_FIELDS)
                                   .Inputs(1)
                                   .Infer(InferVectorPool)
                                   .Run(RunPool)
                                   .NeedsUnitAxis(LastAxisOfEach);

}  // namespace preheat
