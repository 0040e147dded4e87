#pragma once

#include "kernels/common/requantize.h"
#include "kernels/portable/pool.h"

namespace preheat {

// quantized_pool(i8 x) = requantize(pool(x - input_zero_point) * multiplier), with the shapes of pool.
struct QuantizedPoolAttributes {
  PoolAttributes pool;  // Without indices.
  int64_t input_zero_point;
  double multiplier;
  Requantization result;
};
extern const Kernel kQuantizedPool;

// So that no sum overflows.
inline constexpr int64_t kMaxQuantizedPoolTaps = 1 << 23;

}  // namespace preheat
