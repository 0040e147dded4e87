#include "kernels/portable/pool.h"

#include <algorithm>
#include <limits>
#include <type_traits>

#include "kernels/common/ordering.h"
#include "kernels/common/tasks.h"
#include "kernels/common/wrapping.h"

namespace preheat {
namespace {

// Returns the maximum of an empty window, which is the dtype's lowest value.
template <typename Working>
Working Lowest(DType dtype) {
  if constexpr (std::is_floating_point_v<Working>) {
    return -std::numeric_limits<Working>::infinity();
  } else {
    const bool is_signed = dtype >= DType::kI8 && dtype <= DType::kI64;
    return is_signed ? std::numeric_limits<int64_t>::min() >> (64 - 8 * ElementBytes(dtype)) : 0;
  }
}

double Quotient(double sum, int64_t divisor) { return sum / static_cast<double>(divisor); }
int64_t Quotient(int64_t sum, int64_t divisor) {
  return divisor == -1 ? WrappingMultiply(sum, divisor) : sum / divisor;
}

// One call of pool, padded to three spatial axes.
class Pooling {
 public:
  explicit Pooling(const Call& call)
      : pool_(call.attributes<PoolAttributes>()),
        spatial_rank_(call.input(0).rank - 2),
        x_(WithThreeSpatialAxes(call.input(0))),
        result_(WithThreeSpatialAxes(call.output())),
        indices_(WithThreeSpatialAxes(call.output(call.outputs.size() - 1))) {}

  template <typename Working>
  void Run(const Call& call) const {
    const int64_t pixels = Pixel::CountIn(result_);
    ForEachRange(call, pixels, x_.size(-1) + x_.ElementCount() / pixels, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t number = begin; number < end; ++number) {
        const Region region = RegionOf(Pixel::Numbered(number, result_));
        InRuns(x_.size(-1), [&](int64_t first, int64_t count) {
          pool_.op == PoolOp::kMaximum ? Maximum<Working>(region, first, count)
                                       : Average<Working>(region, first, count);
        });
      }
    });
  }

 private:
  // The input positions that one pixel of the result reads.
  struct Region {
    Pixel pixel;
    PoolSpan spans[kMaxSpatialRank];
  };

  Region RegionOf(const Pixel& pixel) const {
    Region region{pixel, {}};
    for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
      region.spans[axis] =
          axis < spatial_rank_ ? PoolSpanAt(pool_, axis, x_.sizes[axis + 1], pixel.at[axis]) : PoolSpan{0, 1, 1, 1};
    }
    return region;
  }

  // Returns the row-major index of an input position. It wraps around, since an empty window may start far outside.
  int64_t PositionOf(int64_t plane, int64_t row, int64_t column) const {
    return MultiplyAdd(MultiplyAdd(plane, x_.sizes[2], row), x_.sizes[3], column);
  }

  // Calls visit(values, position among the spatial axes) with a run of channels from each pixel of the region.
  template <typename Working, typename Visit>
  void ForEachSource(const Region& region, int64_t first_channel, int64_t count, const Visit& visit) const {
    const auto at = [&](int axis, int64_t i) { return region.spans[axis].first + i * region.spans[axis].step; };
    Working values[kRunCapacity];
    for (int64_t i = 0; i < region.spans[0].count; ++i) {
      for (int64_t j = 0; j < region.spans[1].count; ++j) {
        for (int64_t k = 0; k < region.spans[2].count; ++k) {
          const Pixel source{region.pixel.batch, {at(0, i), at(1, j), at(2, k)}};
          LoadRun(x_, source.OffsetIn(x_) + first_channel * x_.stride(-1), x_.stride(-1), count, values);
          visit(values, PositionOf(source.at[0], source.at[1], source.at[2]));
        }
      }
    }
  }

  template <typename Working>
  static void Store(const Working* values, const Tensor& to, const Region& region, int64_t first, int64_t count) {
    StoreRun(values, count, to, region.pixel.OffsetIn(to) + first * to.stride(-1), to.stride(-1));
  }

  // As in PyTorch, the index is that of the first of equal maxima, but of the last NaN.
  template <typename Working>
  void Maximum(const Region& region, int64_t first_channel, int64_t count) const {
    Working best[kRunCapacity];
    int64_t positions[kRunCapacity];
    std::fill_n(positions, count, PositionOf(region.spans[0].first, region.spans[1].first, region.spans[2].first));
    std::fill_n(best, count, Lowest<Working>(x_.dtype));
    ForEachSource<Working>(region, first_channel, count, [&](const Working* values, int64_t position) {
      for (int64_t i = 0; i < count; ++i) {
        if (values[i] > best[i] || IsNan(values[i])) {
          best[i] = values[i];
          positions[i] = position;
        }
      }
    });
    Store(best, result_, region, first_channel, count);
    if (pool_.with_indices != 0) Store(positions, indices_, region, first_channel, count);
  }

  template <typename Working>
  void Average(const Region& region, int64_t first_channel, int64_t count) const {
    Working sums[kRunCapacity] = {};
    ForEachSource<Working>(region, first_channel, count, [&](const Working* values, int64_t /*position*/) {
      for (int64_t i = 0; i < count; ++i) sums[i] = WrappingAdd(sums[i], values[i]);
    });
    int64_t taps = 1;
    for (const PoolSpan& span : region.spans) taps *= span.divisor;
    const int64_t divisor = pool_.divisor != 0 ? pool_.divisor : std::max<int64_t>(taps, 1);
    for (int64_t i = 0; i < count; ++i) sums[i] = Quotient(sums[i], divisor);
    Store(sums, result_, region, first_channel, count);
  }

  PoolAttributes pool_;
  int spatial_rank_;
  LocalTensor x_;
  LocalTensor result_;
  LocalTensor indices_;
};

// Floats are pooled as doubles, which keeps the average of a whole image accurate.
Status RunPool(const Call& call) {
  const Pooling pooling(call);
  IsFloat(call.output().dtype) ? pooling.Run<double>(call) : pooling.Run<int64_t>(call);
  return Ok();
}

Status InferAdaptiveAxis(const Call& call, int64_t input_size, int64_t wanted, int64_t& result_size) {
  result_size = wanted;
  if (IsSize(SaturatingMultiply(input_size, wanted)) && (input_size > 0 || call.sizes_are_bounds)) return Ok();
  return Invalid("an axis of size {} cannot be pooled to size {}", input_size, wanted);
}

}  // namespace

Status InferPool(const Call& call, Results& results) {
  const auto pool = call.attributes<PoolAttributes>();
  const Tensor& x = call.input(0);
  PREHEAT_TRY(CheckSpatialRank(x));
  if (!InRange(pool.op, PoolOp::kAverage)) return Invalid("there is no pooling operation {}", pool.op);
  if (!IsReal(x.dtype) || x.dtype == DType::kU64) return Invalid("complex and u64 tensors cannot be pooled");
  if (pool.with_indices != 0 && pool.op != PoolOp::kMaximum) return Invalid("only a maximum has indices");

  TensorType& type = results.Add(x.dtype, x.shape());
  const WindowFit fit = pool.ceil_mode != 0 ? WindowFit::kCeil : WindowFit::kFloor;
  int64_t volume = 1;
  for (int axis = 0; axis < x.rank - 2; ++axis) {
    const int64_t input_size = x.sizes[axis + 1];
    int64_t& size = type.sizes[axis + 1];
    PREHEAT_TRY(pool.adaptive != 0 ? InferAdaptiveAxis(call, input_size, pool.size[axis], size)
                                   : InferWindowAxis(call, pool.window, axis, input_size, pool.size[axis], fit, size));
    volume = SaturatingMultiply(volume, pool.size[axis]);
  }
  if (!IsSize(volume)) return Invalid("the window is far too large");
  if (pool.with_indices != 0) results.Add(DType::kI64, type.shape());
  return Ok();
}

PoolSpan PoolSpanAt(const PoolAttributes& pool, int axis, int64_t input_size, int64_t position) {
  const int64_t size = pool.size[axis];
  if (pool.adaptive != 0) {
    const int64_t first = position * input_size / size;
    const int64_t count = DivideRoundingUp((position + 1) * input_size, size) - first;
    return {first, count, 1, count};
  }
  const Window& window = pool.window;
  const int64_t step = window.dilation[axis];
  const int64_t start = position * window.stride[axis] - window.pad_before[axis];
  const TapRange taps = TapsWithin(start, step, size, input_size);
  const int64_t count = taps.end - taps.begin;
  return {start + taps.begin * step, count, step,
          pool.count_padding != 0 ? TapsWithin(start, step, size, input_size + window.pad_after[axis]).end : count};
}

constexpr Kernel kPool =
    Kernel("pool").Attributes<PoolAttributes>(PREHEAT_POOL_FIELDS).Inputs(1).Infer(InferPool).Run(RunPool);

}  // namespace preheat
