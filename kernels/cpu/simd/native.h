// Gives a *_simd.cc file the wrapper that it is being compiled for, as `Native`. Such a file must call no inline
// library function: the linker could otherwise keep its copy, with its instructions, for the whole program. See
// dispatch.h.
#pragma once

#if defined(PREHEAT_SIMD_AVX512)
#include "kernels/cpu/simd/avx512.h"
#define PREHEAT_NATIVE kAvx512
#define PREHEAT_NATIVE_WRAPPER Avx512
#elif defined(PREHEAT_SIMD_AVX2)
#include "kernels/cpu/simd/avx2.h"
#define PREHEAT_NATIVE kAvx2
#define PREHEAT_NATIVE_WRAPPER Avx2
#else
#include "kernels/cpu/simd/baseline.h"
#define PREHEAT_NATIVE kBaseline
#define PREHEAT_NATIVE_WRAPPER Baseline
#endif

namespace preheat {
namespace {

using Native = PREHEAT_NATIVE_WRAPPER;

}  // namespace
}  // namespace preheat
