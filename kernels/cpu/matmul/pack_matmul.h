#pragma once

#include "runtime/kernel.h"

namespace preheat {

// pack_matmul(b[..., K, N], bias[N]?) gives a row of kF32 panels for each matrix. Weights of a half dtype stay in it.
struct PackMatMulAttributes {
  int64_t nr;
};
extern const Kernel kPackMatMul;

}  // namespace preheat
