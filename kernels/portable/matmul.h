#pragma once

#include "kernels/portable/unary.h"
#include "runtime/kernel.h"

namespace preheat {

struct MatMulAttributes {
  UnaryAttributes activation;
};

// matmul(a[..., M, K], b[..., K, N], bias?, residual?) = activation(a b + bias + residual), all of one dtype. The
// leading axes of a and b broadcast. The bias is [N], and the residual broadcasts to the result.
extern const Kernel kMatMul;

Status InferMatMul(const Call& call, Results& results);

}  // namespace preheat
