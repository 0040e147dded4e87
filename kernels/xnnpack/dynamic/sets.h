#pragma once

#include "kernels/xnnpack/dynamic/microkernels.h"

namespace preheat::dynamic {

extern const IntegerMicrokernels kPortableSet;
extern const Quantizer kPortableQuantizer;

#if defined(__x86_64__)
extern const IntegerMicrokernels kAvx2Set;
extern const Quantizer kAvx2Quantizer;
extern const IntegerMicrokernels kAvx512Set;  // Needs VNNI.
#endif

// The set that XNNPACK has tuned for this CPU. Null if it has none for the format.
const IntegerMicrokernels* XnnpackSet(const WeightFormat& format);

}  // namespace preheat::dynamic
