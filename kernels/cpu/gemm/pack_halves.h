#pragma once

#include "runtime/kernel.h"

namespace preheat {

// pack_halves(f32 panels) gives them with weights of a half type, for the microkernels with that arithmetic.
struct PackHalvesAttributes {
  DType arithmetic;
  int64_t width;
  int64_t depth;  // Even.
};
extern const Kernel kPackHalves;

}  // namespace preheat
