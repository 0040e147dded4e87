#pragma once

#include "runtime/kernel.h"

namespace preheat {

// Every reduction of f32, f16 or bf16 but the product, with any strides.
extern const Kernel kVectorReduce;

// The sum or the mean of the squares of f32, in one pass over them. It has the attributes of kReduce.
extern const Kernel kVectorReduceSquares;

}  // namespace preheat
