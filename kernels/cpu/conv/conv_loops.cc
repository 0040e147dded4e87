#include "kernels/cpu/conv/conv_loops.h"

#include "kernels/cpu/features/cpu_features.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {

const F16Loops* HostF16Loops() {
#if defined(__x86_64__)
  return HostCpuFeatures().Has(isa::kAvx2) ? &kEmulatedF16Loops : nullptr;
#elif defined(__aarch64__)
  return HostCpuFeatures().Has(isa::kFp16) ? &kNeonF16Loops : nullptr;
#else
  return nullptr;
#endif
}

template <>
const ConvLoops<float>& HostConvLoops() {
  return HostLoops<F32ConvLoops>();
}

template <>
const ConvLoops<Float16>& HostConvLoops() {
  return *HostF16Loops();
}

}  // namespace preheat
