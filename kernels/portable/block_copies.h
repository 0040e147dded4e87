// Concat, pad and slice_update consist of a few strided copies. Their optimized kernels reuse this logic with a faster
// copy.
#pragma once

#include "kernels/common/elements.h"
#include "runtime/kernel.h"

namespace preheat {

// Does what CopyElements does, perhaps for only one dtype. The strides of `from` may be negative.
using CopyFunction = void (*)(const Call& call, const Tensor& from, const Tensor& to);
inline void CopyPlainly(const Call& /*call*/, const Tensor& from, const Tensor& to) { CopyElements(from, to); }

// These run a call of kConcat, kPad and kSliceUpdate.
Status ConcatWith(const Call& call, CopyFunction copy);
Status PadWith(const Call& call, CopyFunction copy);
Status UpdateSliceWith(const Call& call, CopyFunction copy);

#define PREHEAT_PAD_FIELDS "mode:constant|reflect|replicate before:[] after:[]"

}  // namespace preheat
