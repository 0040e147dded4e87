#pragma once

#include "kernels/common/requantize.h"
#include "kernels/portable/pool.h"

namespace preheat {

// quantized_pool(i8 x) = requantize(pool(x - input_zero_point) * multiplier), with the shapes of pool.
struct QuantizedPoolAttributes {
  PoolAttributes pool;  // with_indices must be 0.
  int64_t input_zero_point;
  double multiplier;
  Requantization result;
};
extern const Kernel kQuantizedPool;

// The largest window whose sum cannot overflow 32 bits.
inline constexpr int64_t kMaxQuantizedPoolTaps = 1 << 23;

}  // namespace preheat
