#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Plans store these numbers, so add new ones only at the end.
enum class Distribution : int64_t {
  kUniform,  // On [0, 1).
  kNormal,   // With mean 0 and variance 1.
};

// Random floats. They depend on the seed and on the draws before, but not on the layout or the number of workers.
struct RandomAttributes {
  Distribution distribution;
  DType dtype;
  IntList sizes;
};
extern const Kernel kRandom;

}  // namespace preheat
