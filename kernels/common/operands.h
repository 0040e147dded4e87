// Names for the positions of inputs that several kernels and passes share.
#pragma once

#include <cstddef>

namespace preheat {

// The inputs of matmul and conv. The bias and the residual are optional. Only dynamic GEMMs have row scales.
namespace gemm_input {
inline constexpr size_t kX = 0, kWeight = 1, kBias = 2, kResidual = 3, kRowScales = 4;
}  // namespace gemm_input

// The inputs of attention. The last three are optional.
namespace attention_input {
inline constexpr size_t kQueries = 0, kKeys = 1, kValues = 2, kMask = 3, kFirstKeys = 4, kKeyEnds = 5;
}  // namespace attention_input

// The inputs of a fused chain of convs: the image, and the weights of each conv. The last two are optional.
namespace strip_input {
inline constexpr size_t kImage = 0, kFirst = 1, kDepthwise = 2, kLast = 3, kResidual = 4;
}  // namespace strip_input

// The inputs of quantize and dequantize. The zero point is optional.
namespace quantize_input {
inline constexpr size_t kX = 0, kScale = 1, kZeroPoint = 2;
}  // namespace quantize_input

}  // namespace preheat
