#include "kernels/cpu/attention/gemv_loops.h"
#include "kernels/cpu/attention/running_softmax_loops.h"
#include "kernels/cpu/elementwise/column_loops.h"
#include "kernels/cpu/elementwise/elementwise_loops.h"
#include "kernels/cpu/elementwise/quantize_loops.h"
#include "kernels/cpu/elementwise/row_loops.h"
#include "kernels/cpu/gemm/store_sums.h"
#include "kernels/cpu/simd/native.h"

namespace preheat {

constexpr LayerLoops LayerLoops::PREHEAT_NATIVE = {
    ColumnLoops<Native>::Fold,
    RowLoops<Native>::Fold,
    RowLoops<Native>::DeviationsOf,
    StoreSums<Native>,
};

const VectorKernels VectorKernels::PREHEAT_NATIVE = {
    LayerLoops::PREHEAT_NATIVE,
    ElementwiseLoops<Native>::Map,
    ElementwiseLoops<Native>::Combine,
    RowLoops<Native>::Standardize,
    RowLoops<Native>::Softmax,
    QuantizeLoops<Native>::ExtendRange,
    QuantizeLoops<Native>::Quantize<false>,
    QuantizeLoops<Native>::Quantize<VectorMath<Native>::kIsArm64>,
    GemvLoops<Native>::DotRows,
    GemvLoops<Native>::AddRows,
    RunningSoftmaxLoops<Native>::Weigh,
    RunningSoftmaxLoops<Native>::CountUnmasked,
};

}  // namespace preheat
