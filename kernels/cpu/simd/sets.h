#pragma once

#include "kernels/cpu/elementwise/vector_kernels.h"
#include "kernels/cpu/gemm/microkernels.h"

namespace preheat {

// In vectors of four floats, which the compiler maps to SSE2, NEON or plain arithmetic.
extern const Microkernels kBaselineMicrokernels;
extern const VectorKernels kBaselineVectorKernels;

#if defined(__x86_64__)
extern const Microkernels kAvx2Microkernels;
extern const VectorKernels kAvx2VectorKernels;
extern const Microkernels kAvx512Microkernels;
extern const VectorKernels kAvx512VectorKernels;
extern const Microkernels kBf16Microkernels;
#elif defined(__aarch64__)
extern const Microkernels kF16Microkernels;
#endif

// The baseline set, but with the GEMM that XNNPACK has tuned for this CPU. Null if that one is unfit.
const Microkernels* XnnpackMicrokernels();

}  // namespace preheat
