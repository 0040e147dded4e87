// Chooses among the compilations of a *_simd.cc file. The build compiles such a file once for each wrapper that the
// architecture has, and native.h tells the file which one it is being compiled for.
#pragma once

#include "kernels/cpu/features/cpu_features.h"

namespace preheat {

// The set of loops for the widest vectors that this CPU has. `Loops` is a struct of function pointers that declares
// `static const Loops kBaseline, kAvx2, kAvx512`, which a *_simd.cc file defines as `Loops::PREHEAT_NATIVE`.
template <typename Loops>
const Loops& HostLoops() {
#if defined(__x86_64__)
  static const Loops& best = HostCpuFeatures().Has(isa::kAvx512) ? Loops::kAvx512
                             : HostCpuFeatures().Has(isa::kAvx2) ? Loops::kAvx2
                                                                 : Loops::kBaseline;
  return best;
#else
  return Loops::kBaseline;
#endif
}

}  // namespace preheat
