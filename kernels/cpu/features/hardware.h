#pragma once

#include <cstdint>

#include "runtime/status.h"

#if defined(__aarch64__) || defined(__arm__)
#define PREHEAT_ARM 1
#else
#define PREHEAT_ARM 0
#endif

namespace preheat {

// Fails on a CPU that XNNPACK does not support, where its configs are all null.
Status CheckCpu();

// A bit for each instruction set that the CPU has, that is allowed (cpu_features.h) and that some microkernel uses.
uint64_t InstructionSets();

#if defined(__x86_64__)
// Whether code from files named *_avx2.cc and *_avx512.cc can run.
bool HasAvx2();
bool HasAvx512();
bool HasBf16();
#elif PREHEAT_ARM
bool HasHalfConversions();  // Only 32-bit code asks.
bool HasHalfArithmetic();   // Only 64-bit code has it.
bool HasDotProduct();
bool HasI8mm();
#endif

}  // namespace preheat
