#include "kernels/portable/quantized_pool.h"

#include <algorithm>
#include <cstring>

#include "kernels/common/tasks.h"

namespace preheat {
namespace {

// Channels are pooled this many at a time, even if that reads past the last one, so that the loops are vectorized.
constexpr int64_t kLanes = 64;
static_assert(kLanes <= kOverreadBytes);

class Pooling {
 public:
  Pooling(const Call& call, const QuantizedPoolAttributes& attributes)
      : attributes_(attributes),
        spatial_rank_(call.input(0).rank - 2),
        x_(WithThreeSpatialAxes(call.input(0))),
        result_(WithThreeSpatialAxes(call.output())),
        requantize_(attributes.result),
        keeps_numbers_(attributes.multiplier == 1 && attributes.input_zero_point == attributes.result.zero_point &&
                       attributes.result.min == INT8_MIN && attributes.result.max == INT8_MAX) {}

  void Run(const Call& call) const {
    const int64_t pixels = Pixel::CountIn(result_);
    ForEachRange(call, pixels, x_.ElementCount() / pixels, [&](int64_t begin, int64_t end, std::byte*) {
      for (int64_t number = begin; number < end; ++number) RunPixel(Pixel::Numbered(number, result_));
    });
  }

 private:
  using Spans = PoolSpan[kMaxSpatialRank];

  template <typename Visit>
  void ForEachTap(const int8_t* image, const Spans& spans, const Visit& visit) const {
    const auto offset = [&](int axis, int64_t tap) {
      return (spans[axis].first + tap * spans[axis].step) * x_.strides[axis + 1];
    };
    for (int64_t k = 0; k < spans[2].count; ++k) {
      for (int64_t i = 0; i < spans[0].count; ++i) {
        for (int64_t j = 0; j < spans[1].count; ++j) visit(image + offset(0, i) + offset(1, j) + offset(2, k));
      }
    }
  }

  void Maximum(const int8_t* image, const Spans& spans, int8_t (&to)[kLanes]) const {
    using Vector = int8_t __attribute__((vector_size(16)));
    constexpr int64_t kVectors = kLanes / sizeof(Vector);
    Vector vectors[kVectors];
    for (Vector& vector : vectors) vector = Vector{} + INT8_MIN;
    ForEachTap(image, spans, [&](const int8_t* x) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kVectors; ++i) {
        Vector next;
        std::memcpy(&next, x + i * sizeof(Vector), sizeof(Vector));
        vectors[i] = next > vectors[i] ? next : vectors[i];
      }
    });
    std::memcpy(to, vectors, kLanes);
    if (!keeps_numbers_) {
      const auto zero_point = static_cast<int32_t>(attributes_.input_zero_point);
      const auto multiplier = static_cast<float>(attributes_.multiplier);
      for (int8_t& number : to) number = requantize_(static_cast<float>(number - zero_point) * multiplier);
    }
  }

  void Average(const int8_t* image, const Spans& spans, int8_t (&to)[kLanes]) const {
    const auto zero_point = static_cast<int16_t>(attributes_.input_zero_point);
    int32_t sums[kLanes] = {};
    ForEachTap(image, spans, [&](const int8_t* x) {
      for (int64_t i = 0; i < kLanes; ++i) sums[i] += static_cast<int16_t>(x[i] - zero_point);
    });
    const int64_t given = attributes_.pool.divisor;
    const auto divisor =
        static_cast<float>(given != 0 ? given : spans[0].divisor * spans[1].divisor * spans[2].divisor);
    const auto multiplier = static_cast<float>(attributes_.multiplier);
    for (int64_t i = 0; i < kLanes; ++i) to[i] = requantize_(static_cast<float>(sums[i]) / divisor * multiplier);
  }

  void RunPixel(const Pixel& pixel) const {
    Spans spans;
    bool is_empty = false;
    for (int axis = 0; axis < kMaxSpatialRank; ++axis) {
      spans[axis] = axis < spatial_rank_ ? PoolSpanAt(attributes_.pool, axis, x_.sizes[axis + 1], pixel.at[axis])
                                         : PoolSpan{0, 1, 1, 1};
      is_empty = is_empty || spans[axis].count == 0;
    }
    const int8_t* image = x_.as<int8_t>() + pixel.batch * x_.strides[0];
    int8_t* out = result_.as<int8_t>() + pixel.OffsetIn(result_);
    for (int64_t first = 0; first < x_.sizes[4]; first += kLanes) {
      int8_t numbers[kLanes];
      if (attributes_.pool.op == PoolOp::kAverage) {
        Average(image + first, spans, numbers);
      } else if (is_empty) {
        std::fill_n(numbers, kLanes, static_cast<int8_t>(attributes_.result.min));
      } else {
        Maximum(image + first, spans, numbers);
      }
      std::memcpy(out + first, numbers, std::min(kLanes, x_.sizes[4] - first));
    }
  }

  const QuantizedPoolAttributes& attributes_;
  int spatial_rank_;
  LocalTensor x_;
  LocalTensor result_;
  Requantizer requantize_;
  bool keeps_numbers_;
};

Status Infer(const Call& call, Results& results) {
  const auto attributes = call.attributes<QuantizedPoolAttributes>();
  const Tensor& x = call.input(0);
  if (x.dtype != DType::kI8) return Invalid("the input must be i8");
  if (attributes.pool.with_indices != 0) return Invalid("a quantized pool has no indices");
  if (!IsInt8(attributes.input_zero_point)) {
    return Invalid("the zero point {} is not an int8", attributes.input_zero_point);
  }
  PREHEAT_TRY(CheckMultiplier(attributes.multiplier));
  PREHEAT_TRY(CheckRequantization(attributes.result));
  // A mean is lowered to an adaptive average, and may have no elements. InferPool allows that only for bounds.
  Call lenient = call;
  if (attributes.pool.adaptive != 0 && attributes.pool.op == PoolOp::kAverage) lenient.sizes_are_bounds = true;
  PREHEAT_TRY(InferPool(lenient, results));  // The attributes begin with a PoolAttributes.
  int64_t taps = 1;
  for (int axis = 0; axis < x.rank - 2; ++axis) {
    taps = SaturatingMultiply(taps, attributes.pool.adaptive != 0 ? x.sizes[axis + 1] : attributes.pool.size[axis]);
  }
  return taps <= kMaxQuantizedPoolTaps ? Ok() : Invalid("a window of {} pixels is too large to sum in 32 bits", taps);
}

int ChannelAxis(const Call& call, size_t /*operand*/) { return call.input(0).rank - 1; }

Status Run(const Call& call) {
  const auto attributes = call.attributes<QuantizedPoolAttributes>();
  Pooling(call, attributes).Run(call);
  return Ok();
}

}  // namespace

constexpr Kernel kQuantizedPool =
    Kernel("quantized_pool")
        .Attributes<QuantizedPoolAttributes>(PREHEAT_POOL_FIELDS
                                             " input_zero_point multiplier:f " PREHEAT_REQUANTIZATION_FIELDS)
        .Inputs(1)
        .Infer(Infer)
        .NeedsUnitAxis(ChannelAxis)
        .Run(Run);

}  // namespace preheat
