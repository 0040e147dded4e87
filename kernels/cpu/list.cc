#include "kernels/cpu/list.h"

#include <array>

#include "kernels/common/selection.h"
#include "kernels/cortex_m/list.h"
#include "kernels/cpu/attention/rotate.h"
#include "kernels/cpu/attention/tiled_attention.h"
#include "kernels/cpu/conv/depthwise_conv.h"
#include "kernels/cpu/conv/dynamic_conv.h"
#include "kernels/cpu/conv/int8_conv.h"
#include "kernels/cpu/conv/inverted_bottleneck.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/conv/winograd_conv.h"
#include "kernels/cpu/elementwise/blocked_copy.h"
#include "kernels/cpu/elementwise/int8_elementwise.h"
#include "kernels/cpu/elementwise/quantize_dynamically.h"
#include "kernels/cpu/elementwise/vector_elementwise.h"
#include "kernels/cpu/elementwise/vector_normalize.h"
#include "kernels/cpu/elementwise/vector_pool.h"
#include "kernels/cpu/elementwise/vector_reduce.h"
#include "kernels/cpu/elementwise/vector_resize.h"
#include "kernels/cpu/elementwise/vector_softmax.h"
#include "kernels/cpu/features/hardware.h"
#include "kernels/cpu/gemm/pack_dynamic.h"
#include "kernels/cpu/gemm/pack_halves.h"
#include "kernels/cpu/matmul/dynamic_matmul.h"
#include "kernels/cpu/matmul/packed_matmul.h"
#include "kernels/cpu/matmul/weight_only_matmul.h"

namespace preheat {
namespace {

// Where two replace the same primitive, the first that accepts a node gets it.
// clang-format off
constexpr const Kernel* kKernels[] = {
    &kBf16Conv,
    &kBf16MatMul,
    &kBlockedConcat,
    &kBlockedCopy,
    &kBlockedPad,
    &kDepthwiseConv,
    &kDynamicConv,
    &kDynamicMatMul,
    &kF16Conv,
    &kF16MatMul,
    &kInt8Binary,
    &kInt8Conv,
    &kInt8Depthwise,
    &kInt8Dequantize,
    &kInt8LookUp,
    &kInt8Quantize,
    &kPackConv,
    &kPackDynamic,
    &kPackHalves,
    &kPackInt8Conv,
    &kPackInt8Depthwise,
    &kPackMatMul,
    &kPackWinograd,
    &kPackedConv,
    &kPackedMatMul,
    &kQuantizeDynamically,
    &kRotate,
    &kInvertedBottleneck,
    &kTiledAttention,
    &kVectorBinary,
    &kVectorCast,
    &kVectorNormalize,
    &kVectorPool,
    &kVectorReduce,
    &kVectorResize,
    &kVectorSoftmax,
    &kVectorUnary,
    &kWeightOnlyMatMul,
    &kWinogradConv2,
    &kWinogradConv4,
};
// clang-format on

[[maybe_unused]] constexpr auto kWithCortex = [] {
  std::array<const Kernel*, std::size(kKernels) + std::size(kCortexKernels)> all{};
  size_t count = 0;
  for (const Kernel* kernel : kKernels) all[count++] = kernel;
  for (const Kernel* kernel : kCortexKernels) all[count++] = kernel;
  return all;
}();

}  // namespace

#if defined(PREHEAT_SELECTED_KERNELS)
KernelList FastKernels() { return SelectedKernels(); }
#else
KernelList FastKernels() { return kWithCortex; }
#endif

uint64_t KernelFingerprint() {
  const Tile& tile = BestMicrokernels().tile;
  return InstructionSets() << 16 | static_cast<uint64_t>(tile.rows << 8 | tile.columns);
}

}  // namespace preheat
