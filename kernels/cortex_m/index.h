// The kernels for Cortex-M count in the core's own word, which is far cheaper there than the 64 bits of a Tensor.
#pragma once

#include <cstddef>

#include "runtime/kernel.h"

namespace preheat::cortex {

using Index = ptrdiff_t;

// Shape rules keep sizes to this, so that the sum of two fits in 32 bits.
inline constexpr int64_t kMaxIndex = (int64_t{1} << 30) - 1;

inline Index SizeOf(const Tensor& tensor, int axis) { return static_cast<Index>(tensor.sizes[axis]); }

// Returns the stride of an axis, or 0 if the axis has one position, since its stride may then be any number.
inline Index StepOf(const Tensor& tensor, int axis) {
  return tensor.sizes[axis] > 1 ? static_cast<Index>(tensor.strides[axis]) : 0;
}

constexpr Status Declined(const char* what) { return Failure(Code::kUnsupported, what); }

}  // namespace preheat::cortex
