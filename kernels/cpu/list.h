#pragma once

#include "kernels/cpu/attention/rotate.h"
#include "kernels/cpu/attention/tiled_attention.h"
#include "kernels/cpu/axis/radix_sort.h"
#include "kernels/cpu/axis/typed_reduce.h"
#include "kernels/cpu/axis/vector_distance.h"
#include "kernels/cpu/axis/vector_extremum.h"
#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/dot_conv.h"
#include "kernels/cpu/conv/int8_depthwise.h"
#include "kernels/cpu/conv/int8_strip_conv.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/strip_conv.h"
#include "kernels/cpu/conv/winograd_conv.h"
#include "kernels/cpu/copy/blocked_indexing.h"
#include "kernels/cpu/elementwise/blocked_copy.h"
#include "kernels/cpu/elementwise/int8_elementwise.h"
#include "kernels/cpu/elementwise/quantize_dynamically.h"
#include "kernels/cpu/elementwise/vector_elementwise.h"
#include "kernels/cpu/elementwise/vector_normalize.h"
#include "kernels/cpu/elementwise/vector_pool.h"
#include "kernels/cpu/elementwise/vector_reduce.h"
#include "kernels/cpu/elementwise/vector_resize.h"
#include "kernels/cpu/elementwise/vector_softmax.h"
#include "kernels/cpu/fourier/vector_fourier.h"
#include "kernels/cpu/gemm/pack_dynamic.h"
#include "kernels/cpu/gemm/pack_halves.h"
#include "kernels/cpu/gemm/pack_pairs.h"
#include "kernels/cpu/image/vector_grid_sample.h"
#include "kernels/cpu/matmul/expert_matmul.h"
#include "kernels/cpu/matmul/integer_matmul.h"
#include "kernels/cpu/matmul/pack_matmul.h"
#include "kernels/cpu/matmul/packed_gather.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "kernels/cpu/matmul/unpacked_matmul.h"

namespace preheat {

// The optimized kernels for application processors. Where two replace the same primitive, the first that accepts
// a node gets it.
// clang-format off
inline constexpr const Kernel* kCpuKernels[] = {
    &kBf16Conv,
    &kBf16MatMul,
    &kBlockedComplex,
    &kBlockedConcat,
    &kBlockedCopy,
    &kBlockedGather,
    &kBlockedPad,
    &kBlockedScatter,
    &kBlockedSliceUpdate,
    &kDepthwiseConv,
    &kDotConv,
    &kDynamicConv,
    &kDynamicMatMul,
    &kExpertMatMul,
    &kF16Conv,
    &kF16DepthwiseConv,
    &kF16MatMul,
    &kF16StripConv,
    &kF16WinogradConv2,
    &kF16WinogradConv4,
    &kInt8Binary,
    &kInt8Conv,
    &kInt8Depthwise,
    &kInt8Dequantize,
    &kInt8LookUp,
    &kInt8Quantize,
    &kInt8StripConv,
    &kIntegerMatMul,
    &kPackConv,
    &kPackDotConv,
    &kPackDynamic,
    &kPackHalves,
    &kPackPairs,
    &kPackInt8Conv,
    &kPackInt8Depthwise,
    &kPackMatMul,
    &kPackWinograd,
    &kPackedConv,
    &kPackedGather,
    &kPackedMatMul,
    &kQuantizeDynamically,
    &kQuantizedPackedGather,
    &kRadixSort,
    &kRotate,
    &kStripConv,
    &kTiledAttention,
    &kF16Attention,
    &kTypedReduce,
    &kUnpackedMatMul,
    &kVectorBinary,
    &kVectorCast,
    &kVectorDistance,
    &kVectorExtremum,
    &kVectorFormula,
    &kVectorFourier,
    &kVectorGridSample,
    &kVectorNormalize,
    &kVectorPool,
    &kVectorReduce,
    &kVectorReduceSquares,
    &kVectorResize,
    &kVectorSoftmax,
    &kVectorUnary,
    &kWeightOnlyExpertMatMul,
    &kWeightOnlyMatMul,
    &kWinogradConv2,
    &kWinogradConv4,
};
// clang-format on

}  // namespace preheat
