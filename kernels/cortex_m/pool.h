// The Cortex-M kernels of pool for f32, and of quantized_pool. They take any strides, and give no indices.
#pragma once

#include "kernels/common/requantize.h"
#include "kernels/cortex_m/window_cursor.h"
#include "kernels/portable/pool.h"

namespace preheat {

struct CortexPoolAttributes {
  cortex::WindowShape shape;
  PoolOp op;
  int64_t divisor;  // The divisor of an average. 0 stands for the number of taps that lie in the input.
};

struct CortexInt8PoolAttributes {
  CortexPoolAttributes pool;
  int64_t input_zero_point;
  double multiplier;
  Requantization result;
};

extern const Kernel kCortexPool;
extern const Kernel kCortexInt8Pool;

}  // namespace preheat
