#include "kernels/cortex_m/pool.h"

#include <limits>

#include "kernels/common/long_sum.h"
#include "kernels/common/ordering.h"
#include "kernels/cortex_m/pool_loops.h"
#include "kernels/cortex_m/range.h"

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

template <typename Fold>
float Reduce(const Region<float>& region, float total, Fold fold) {
  region.ForEachTap([&](const float* tap) { total = fold(total, *tap); });
  return total;
}

// Calls compute(region, count, results) for each `count` channels of each pixel. That is up to `lanes` channels if they
// are adjacent, and otherwise one.
template <typename T, typename Compute>
Status Pool(const Call& call, const CortexPoolAttributes& pool, Index lanes, const Compute& compute) {
  const int last = call.input(0).rank - 1;
  const Index channels = SizeOf(call.input(0), last);
  const Index x_step = StepOf(call.input(0), last);
  const Index result_step = StepOf(call.output(), last);
  if (x_step != 1 || result_step != 1) lanes = 1;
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
    for (Index channel = 0; channel < channels; channel += lanes) {
      region.first = x + channel * x_step;
      compute(region, std::min(lanes, channels - channel), results + channel * result_step);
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
  const bool keeps_numbers = multiplier == 1 && zero_point == static_cast<int32_t>(attributes.result.zero_point);
  const auto compute = [&](const Region<int8_t>& region, Index count, int8_t* results) {
    const auto taps = static_cast<int32_t>(region.rows * region.columns);
    if (averages && region.divisor != 0) {
      int32_t sums[kPoolLanes];
      SumChannels(region, sums);
      for (Index lane = 0; lane < count; ++lane) {
        const float mean = static_cast<float>(sums[lane] - taps * zero_point) / static_cast<float>(region.divisor);
        results[lane] = saturate(mean * multiplier);
      }
    } else {
      Quad largest = MaximumOfChannels(region);
      for (Index lane = 0; lane < count; ++lane, largest >>= 8) {
        const auto number = static_cast<int8_t>(largest);
        results[lane] =
            keeps_numbers || taps == 0 ? number : saturate(static_cast<float>(number - zero_point) * multiplier);
      }
    }
    range.Clamp(results, count);
  };
  return Pool<int8_t>(call, attributes.pool, kPoolLanes, compute);
}

float SumOf(const Region<float>& region) {
  if (region.rows * region.columns <= kTermsPerCarry)
    return Reduce(region, 0.0F, [](float a, float b) { return a + b; });
  float total = 0;
  unsigned terms = 0;
  const float part = Reduce(region, 0.0F, [&](float sum, float x) {
    if (++terms % kTermsPerCarry == 0) Carry(total, sum);
    return sum + x;
  });
  return total + part;
}

Status InferFloat(const Call& call, Results& results) { return InferPoolOf(call, DType::kF32, results); }

Status RunFloat(const Call& call) {
  const auto pool = call.attributes<CortexPoolAttributes>();
  const bool averages = pool.op == PoolOp::kAverage;
  return Pool<float>(call, pool, 1, [=](const Region<float>& region, Index /*count*/, float* result) {
    const auto maximum = [](float a, float b) { return Maximum(a, b); };
    *result = averages ? SumOf(region) / static_cast<float>(std::max<Index>(region.divisor, 1))
                       : Reduce(region, -std::numeric_limits<float>::infinity(), maximum);
  });
}

}  // namespace
}  // namespace cortex

#define PREHEAT_CORTEX_POOL_FIELDS PREHEAT_CORTEX_WINDOW_FIELDS " op:maximum|average divisor"

constexpr Kernel kCortexPool = cortex::Trimmed(Kernel("cortex_pool")
                                                   .Attributes<CortexPoolAttributes>(PREHEAT_CORTEX_POOL_FIELDS)
                                                   .Inputs(1)
                                                   .Infer(cortex::InferFloat)
                                                   .Run(cortex::RunFloat));
constexpr Kernel kCortexInt8Pool =
    cortex::Trimmed(Kernel("cortex_int8_pool")
                        .Attributes<CortexInt8PoolAttributes>(
                            PREHEAT_CORTEX_POOL_FIELDS " input_zero_point multiplier:f " PREHEAT_REQUANTIZATION_FIELDS)
                        .Inputs(1)
                        .Infer(cortex::InferInt8)
                        .Run(cortex::RunInt8));

}  // namespace preheat
