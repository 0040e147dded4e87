#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Plans store these numbers, so add new ones only at the end.
enum class ReduceOp : int64_t { kSum, kMean, kProduct, kMinimum, kMaximum, kVariance };

struct ReduceAttributes {
  ReduceOp op;
  int64_t axes;  // Bit i stands for axis i.
  int64_t keep_axes;
  double correction;  // A variance is divided by the number of elements minus this.
};

#define PREHEAT_REDUCE_FIELDS "op:sum|mean|product|minimum|maximum|variance axes keep_axes:b correction:f"

// Reduces some axes, and keeps the input's dtype. For bool, the maximum is "any" and the minimum is "all".
extern const Kernel kReduce;

}  // namespace preheat
