#pragma once

#include "runtime/kernel.h"

namespace preheat {

// A matmul of floats that reads both operands where they lie. It has the operands and attributes of `matmul`.
extern const Kernel kUnpackedMatMul;

// Whether that is quicker than packing `b` at each call: if one side is a vector, or the matrices are tiny.
bool IsNotWorthPacking(const Tensor& a, const Tensor& b, const Tensor& result);

}  // namespace preheat
