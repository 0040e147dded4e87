#include "kernels/cpu/attention/gemv_loops.h"
#include "kernels/cpu/attention/running_softmax_loops.h"
#include "kernels/cpu/elementwise/column_loops.h"
#include "kernels/cpu/elementwise/elementwise_loops.h"
#include "kernels/cpu/elementwise/quantize_loops.h"
#include "kernels/cpu/elementwise/row_loops.h"
#include "kernels/cpu/gemm/store_sums.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {

const VectorKernels VectorKernels::PREHEAT_NATIVE = {
    ElementwiseLoops<Native>::Map,
    ElementwiseLoops<Native>::Combine,
    ColumnLoops<Native>::Fold,
    RowLoops<Native>::Fold,
    RowLoops<Native>::DeviationsOf,
    RowLoops<Native>::Standardize,
    RowLoops<Native>::Softmax,
    QuantizeLoops<Native>::ExtendRange,
    QuantizeLoops<Native>::Quantize<false>,
    QuantizeLoops<Native>::Quantize<VectorMath<Native>::kIsArm64>,
    StoreSums<Native>,
    GemvLoops<Native>::DotRows,
    GemvLoops<Native>::AddRows,
    RunningSoftmaxLoops<Native>::Weigh,
    RunningSoftmaxLoops<Native>::CountUnmasked,
};

}  // namespace preheat
