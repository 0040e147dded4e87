#pragma once

#include "kernels/cpu/gemm/dynamic_microkernels.h"

namespace preheat::dynamic {

extern const IntegerMicrokernels kPortableSet;
extern const Quantizer kPortableQuantizer;

#if defined(__x86_64__)
extern const IntegerMicrokernels kAvx2Set;
extern const Quantizer kAvx2Quantizer;
extern const IntegerMicrokernels kAvx512Set;  // Needs VNNI.
#elif defined(__aarch64__)
extern const IntegerMicrokernels kDotProductSet;  // With the layout of kPortableSet.
#endif

// Those of XNNPACK's sets for the format that this CPU can run, the fastest first.
Span<const IntegerMicrokernels> XnnpackSets(const WeightFormat& format);

}  // namespace preheat::dynamic
