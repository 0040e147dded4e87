#pragma once

#include "kernels/cortex_m/copy.h"
#include "kernels/cortex_m/float_conv.h"
#include "kernels/cortex_m/float_elementwise.h"
#include "kernels/cortex_m/int8_conv.h"
#include "kernels/cortex_m/int8_elementwise.h"
#include "kernels/cortex_m/pack.h"
#include "kernels/cortex_m/pool.h"
#include "kernels/cortex_m/softmax.h"

namespace preheat {

// The kernels for Cortex-M, which run on any other CPU too. None says Replaces, since that would link the primitive.
// clang-format off
inline constexpr const Kernel* kCortexKernels[] = {
    &kCortexBinary,
    &kCortexConv,
    &kCortexCopy,
    &kCortexDepthwise,
    &kCortexDequantize,
    &kCortexExponential,
    &kCortexInt8Add,
    &kCortexInt8ConvHelium,
    &kCortexInt8ConvPaired,
    &kCortexInt8ConvScalar,
    &kCortexInt8ConvSimd32,
    &kCortexInt8Depthwise,
    &kCortexInt8DepthwiseHelium,
    &kCortexInt8DepthwiseHelium8,
    &kCortexInt8DepthwiseSimd32,
    &kCortexInt8Multiply,
    &kCortexInt8NineTaps,
    &kCortexInt8Pool,
    &kCortexLogSoftmax,
    &kCortexLookUp,
    &kCortexNineTaps,
    &kCortexPack,
    &kCortexPool,
    &kCortexQuantize,
    &kCortexSoftmax,
    &kCortexUnary,
};
// clang-format on

inline KernelList CortexKernels() { return kCortexKernels; }

}  // namespace preheat
