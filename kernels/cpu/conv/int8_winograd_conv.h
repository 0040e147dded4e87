// The way in which int8_conv and dynamic_conv run by Winograd's method, on CPUs that multiply int8 numbers as i16
// anyway: x86 with AVX2 but no VNNI, and Arm without dot products. The sums are exactly those of the direct conv.
//
// The weights are transformed during the call, from the microkernel's usual panels. That costs about as much as two
// more tiles in each block, whereas storing them would take eight times the bytes, and a layout of their own.
#pragma once

#include "kernels/cpu/gemm/driver.h"
#include "kernels/portable/conv.h"

namespace preheat {

// In all three, `weight` has the sizes from before packing, and the call is one of either kernel.

// Whether this CPU can use the method on weights in this layout, and is estimated to gain by it.
bool PrefersInt8Winograd(const Call& call, const WeightLayout& layout, const Tensor& weight,
                         const ConvAttributes& conv);
// The worker scratch of RunInt8Winograd, which also suffices for any smaller image.
int64_t Int8WinogradWorkerBytes(const Call& call, const WeightLayout& layout, const Tensor& weight,
                                const ConvAttributes& conv);
// Runs a conv that prefers the method. `gemm` has the microkernel, and what the type needs for its input and its
// result. `residual` is the epilogue's.
void RunInt8Winograd(const Call& call, const Gemm& gemm, const Tensor& weight, const ConvAttributes& conv,
                     const Tensor& residual);

}  // namespace preheat
