// The way in which int8_conv and dynamic_conv run without im2col, on the microkernels that convert their input anyway:
// those with LhsLayout::number_bytes. A piece of the input is converted once, with its padding, and the microkernel
// reads each window from that copy.
#pragma once

#include "kernels/cpu/gemm/driver.h"

namespace preheat {

// The worker scratch of RunWindowConv, for a call of either kernel.
int64_t WindowConvWorkerBytes(const Call& call, const GemmMicrokernel& microkernel);

// Runs a conv that is not transposed. `x` and `out` are volumes, and `gemm` has the microkernel, the format of one
// group, and what the type needs for its input and its result. It returns false and does nothing if the conv or the
// microkernel does not suit this way.
bool RunWindowConv(const Call& call, const Gemm& gemm, const Phase& phase, int64_t groups, const Tensor& x,
                   const Tensor& out, const Tensor& residual);

}  // namespace preheat
