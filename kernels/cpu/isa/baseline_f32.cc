// The f32 GEMM for vectors of four lanes.
#include "kernels/cpu/gemm/float_loops.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/simd/baseline.h"

namespace preheat {

constexpr GemmFunctions kBaselineF32Gemm = {FloatGemmLoops<Baseline, kBaselineRows>::Multiply};

}  // namespace preheat
