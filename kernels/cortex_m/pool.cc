#include "kernels/cortex_m/pool.h"

#include <limits>

#include "kernels/common/long_sum.h"
#include "kernels/common/ordering.h"
#include "kernels/cortex_m/range.h"
#include "kernels/cortex_m/simd32.h"

namespace preheat {
namespace cortex {
namespace {

Status InferPoolOf(const Call& call, DType dtype, Results& results) {
  const auto pool = call.attributes<CortexPoolAttributes>();
  if (!InRange(pool.op, PoolOp::kAverage) || pool.divisor < 0 || pool.divisor > kMaxIndex) {
    return Declined("this is not a pool that the kernel computes");
  }
  return InferWindowShape(call, dtype, results);
}

// The part of one channel's window that lies in the input.
template <typename T>
struct Region {
  template <typename Sum, typename Fold>
  Sum Reduce(Sum total, Fold fold) const {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < columns; ++j) total = fold(total, first[i * row_step + j * column_step]);
    }
    return total;
  }

  const T* first;
  Index rows;
  Index row_step;
  Index columns;
  Index column_step;
  Index divisor;  // May be 0, if there are no taps.
};

// Sets each element of the result to compute(its region).
template <typename T, typename Compute>
Status Pool(const Call& call, const CortexPoolAttributes& pool, const Compute& compute) {
  const int last = call.input(0).rank - 1;
  const Index channels = SizeOf(call.input(0), last);
  const Index x_step = StepOf(call.input(0), last);
  const Index result_step = StepOf(call.output(), last);
  WindowCursor cursor(call, pool.shape);
  do {
    Region<T> region{nullptr,
                     cursor.rows.tap_count,
                     cursor.rows.tap_step(),
                     cursor.columns.tap_count,
                     cursor.columns.tap_step(),
                     static_cast<Index>(pool.divisor)};
    if (region.divisor == 0) region.divisor = region.rows * region.columns;
    const T* x = call.input(0).as<T>() + cursor.x_offset();
    T* results = call.output().as<T>() + cursor.result_offset();
    for (Index channel = 0; channel < channels; ++channel) {
      region.first = x + channel * x_step;
      results[channel * result_step] = compute(region);
    }
  } while (cursor.Next());
  return Ok();
}

Status InferInt8(const Call& call, Results& results) {
  const auto attributes = call.attributes<CortexInt8PoolAttributes>();
  if (!IsInt8(attributes.input_zero_point) || !IsScale(attributes.multiplier)) {
    return Invalid("the zero point or the scale is wrong");
  }
  PREHEAT_TRY(CheckRequantization(attributes.result));
  return InferPoolOf(call, DType::kI8, results);
}

Status RunInt8(const Call& call) {
  const auto attributes = call.attributes<CortexInt8PoolAttributes>();
  const Saturator saturate(static_cast<int32_t>(attributes.result.zero_point));
  const Range range(attributes.result);
  const auto zero_point = static_cast<int32_t>(attributes.input_zero_point);
  const auto multiplier = static_cast<float>(attributes.multiplier);
  const bool averages = attributes.pool.op == PoolOp::kAverage;
  return Pool<int8_t>(call, attributes.pool, [&](const Region<int8_t>& region) {
    const auto taps = static_cast<int32_t>(region.rows * region.columns);
    float steps = -std::numeric_limits<float>::infinity();
    if (averages && region.divisor != 0) {
      const int32_t sum = region.Reduce(int32_t{0}, [](int32_t a, int32_t b) { return a + b; });
      steps = static_cast<float>(sum - taps * zero_point) / static_cast<float>(region.divisor);
    } else if (taps != 0) {
      const int32_t largest = region.Reduce(int32_t{INT8_MIN}, [](int32_t a, int32_t b) { return a < b ? b : a; });
      steps = static_cast<float>(largest - zero_point);
    }
    return range.Clamp(saturate(steps * multiplier));
  });
}

float SumOf(const Region<float>& region) {
  if (region.rows * region.columns <= kTermsPerCarry)
    return region.Reduce(0.0F, [](float a, float b) { return a + b; });
  float total = 0;
  unsigned terms = 0;
  const float part = region.Reduce(0.0F, [&](float sum, float x) {
    if (++terms % kTermsPerCarry == 0) Carry(total, sum);
    return sum + x;
  });
  return total + part;
}

Status InferFloat(const Call& call, Results& results) { return InferPoolOf(call, DType::kF32, results); }

Status RunFloat(const Call& call) {
  const auto pool = call.attributes<CortexPoolAttributes>();
  const bool averages = pool.op == PoolOp::kAverage;
  return Pool<float>(call, pool, [=](const Region<float>& region) {
    const auto divisor = static_cast<float>(std::max<Index>(region.divisor, 1));
    if (averages) return SumOf(region) / divisor;
    return region.Reduce(-std::numeric_limits<float>::infinity(), [](float a, float b) { return Maximum(a, b); });
  });
}

}  // namespace
}  // namespace cortex

#define PREHEAT_CORTEX_POOL_FIELDS PREHEAT_CORTEX_WINDOW_FIELDS " op:maximum|average divisor"

constexpr Kernel kCortexPool = Kernel("cortex_pool")
                                   .Attributes<CortexPoolAttributes>(PREHEAT_CORTEX_POOL_FIELDS)
                                   .Inputs(1)
                                   .Infer(cortex::InferFloat)
                                   .Run(cortex::RunFloat);
constexpr Kernel kCortexInt8Pool =
    Kernel("cortex_int8_pool")
        .Attributes<CortexInt8PoolAttributes>(PREHEAT_CORTEX_POOL_FIELDS
                                              " input_zero_point multiplier:f " PREHEAT_REQUANTIZATION_FIELDS)
        .Inputs(1)
        .Infer(cortex::InferInt8)
        .Run(cortex::RunInt8);

}  // namespace preheat
