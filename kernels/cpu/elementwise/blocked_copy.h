// Copies between any two layouts, in blocks and on all workers.
#pragma once

#include "kernels/cpu/copy/grid_copy.h"
#include "runtime/kernel.h"

namespace preheat {

extern const Kernel kBlockedCopy;
extern const Kernel kBlockedComplex;
extern const Kernel kBlockedConcat;
extern const Kernel kBlockedPad;
extern const Kernel kBlockedSliceUpdate;

// Does what CopyElements does for tensors of one dtype. The strides of `from` may be negative.
void CopyInBlocks(const Call& call, const Tensor& from, const Tensor& to);

}  // namespace preheat
