#pragma once

#include <cstdint>

#include "runtime/status.h"

namespace preheat {

// Fails on a CPU that XNNPACK does not support, where its configs are all null.
Status CheckCpu();

// A bit for each instruction set that the CPU has and that some microkernel uses.
uint64_t InstructionSets();

#if defined(__x86_64__)
// Whether code from files named *_avx2.cc and *_avx512.cc can run.
bool HasAvx2();
bool HasAvx512();
#endif

}  // namespace preheat
