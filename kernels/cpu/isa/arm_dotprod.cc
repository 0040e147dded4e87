// With Arm's dot products, for the formats of weights that XNNPACK has no microkernel for.
#if defined(__aarch64__)
#include "kernels/cpu/gemm/grouped_loops.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/simd/baseline.h"

namespace preheat {

constexpr GemmFunctions kDotProductGroupedGemm = GroupedGemmLoops<Baseline, 2>::Functions();

}  // namespace preheat
#endif
