// The kernels that come down to a few strided copies, for any way to copy.
#pragma once

#include "kernels/common/elements.h"
#include "runtime/kernel.h"

namespace preheat {

// CopyElements, or a faster way to do the same for one dtype. Strides of `from` may be negative.
using CopyFunction = void (*)(const Call& call, const Tensor& from, const Tensor& to);
inline void CopyPlainly(const Call& /*call*/, const Tensor& from, const Tensor& to) { CopyElements(from, to); }

// These run a call of kConcat and of kPad.
Status ConcatWith(const Call& call, CopyFunction copy);
Status PadWith(const Call& call, CopyFunction copy);

#define PREHEAT_PAD_FIELDS "mode:constant|reflect|replicate before:[] after:[]"

}  // namespace preheat
