#include "kernels/portable/list.h"

#include "kernels/common/selection.h"
#include "kernels/portable/accumulate.h"
#include "kernels/portable/as_strided.h"
#include "kernels/portable/attention.h"
#include "kernels/portable/binary.h"
#include "kernels/portable/bitcast.h"
#include "kernels/portable/complex.h"
#include "kernels/portable/concat.h"
#include "kernels/portable/conv.h"
#include "kernels/portable/copy.h"
#include "kernels/portable/counting.h"
#include "kernels/portable/delta_rule.h"
#include "kernels/portable/diagonalize.h"
#include "kernels/portable/distance.h"
#include "kernels/portable/fourier.h"
#include "kernels/portable/gather.h"
#include "kernels/portable/grid_sample.h"
#include "kernels/portable/log_cumsum_exp.h"
#include "kernels/portable/log_gamma.h"
#include "kernels/portable/matmul.h"
#include "kernels/portable/multiply_add.h"
#include "kernels/portable/normalize.h"
#include "kernels/portable/pad.h"
#include "kernels/portable/pool.h"
#include "kernels/portable/positions.h"
#include "kernels/portable/quantize.h"
#include "kernels/portable/quantized_conv.h"
#include "kernels/portable/quantized_elementwise.h"
#include "kernels/portable/quantized_matmul.h"
#include "kernels/portable/quantized_pool.h"
#include "kernels/portable/random.h"
#include "kernels/portable/reduce.h"
#include "kernels/portable/require.h"
#include "kernels/portable/resize.h"
#include "kernels/portable/roi_align.h"
#include "kernels/portable/scatter.h"
#include "kernels/portable/slice_update.h"
#include "kernels/portable/softmax.h"
#include "kernels/portable/sort.h"
#include "kernels/portable/stack_row.h"
#include "kernels/portable/suppress_overlaps.h"
#include "kernels/portable/unary.h"
#include "kernels/portable/views.h"
#include "kernels/portable/where.h"

namespace preheat {
namespace {

// clang-format off
[[maybe_unused]] constexpr const Kernel* kKernels[] = {
    &kAccumulate,
    &kAsStrided,
    &kAttention,
    &kBinary,
    &kBincount,
    &kBitcast,
    &kBroadcast,
    &kCast,
    &kChooseQuantization,
    &kComplex,
    &kConcat,
    &kConv,
    &kCopy,
    &kDeltaRule,
    &kDequantize,
    &kDiagonalize,
    &kDistance,
    &kExtremum,
    &kFourier,
    &kGather,
    &kGridSample,
    &kIota,
    &kLogCumsumExp,
    &kLogGamma,
    &kLookUp,
    &kMatMul,
    &kMultiplyAdd,
    &kNonzero,
    &kNormalize,
    &kPad,
    &kParts,
    &kPermute,
    &kPool,
    &kQuantize,
    &kQuantizedBinary,
    &kQuantizedConv,
    &kQuantizedMatMul,
    &kQuantizedPool,
    &kRandom,
    &kReduce,
    &kRepeatInterleave,
    &kRequire,
    &kReshape,
    &kResize,
    &kRoiAlign,
    &kRunEdges,
    &kScatter,
    &kSearch,
    &kSelect,
    &kSize,
    &kSlice,
    &kSliceUpdate,
    &kSoftmax,
    &kSort,
    &kStackRow,
    &kSuppressOverlaps,
    &kUnary,
    &kUnsqueeze,
    &kWhere,
};
// clang-format on

}  // namespace

#if defined(PREHEAT_SELECTED_KERNELS)
KernelList PortableKernels() { return SelectedKernels(); }
#else
KernelList PortableKernels() { return kKernels; }
#endif

}  // namespace preheat
