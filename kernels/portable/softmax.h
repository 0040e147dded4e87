#pragma once

#include "runtime/kernel.h"

namespace preheat {

struct SoftmaxAttributes {
  int64_t axis;
  int64_t logarithm;
  int64_t zero_masked_rows;  // A row that is all minus infinity gives zeros, not NaN.
};

#define PREHEAT_SOFTMAX_FIELDS "axis logarithm:b zero_masked_rows:b"

extern const Kernel kSoftmax;

Status InferSoftmax(const Call& call, Results& results);

}  // namespace preheat
