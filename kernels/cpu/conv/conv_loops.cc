#include "kernels/cpu/conv/conv_loops.h"

#include "kernels/cpu/features/cpu_features.h"
#include "kernels/cpu/gemm/selected_types.h"
#include "kernels/cpu/isa/own_microkernels.h"
#include "kernels/cpu/simd/dispatch.h"

namespace preheat {

const F16Loops* HostF16Loops() {
  if constexpr (IsSelected(MicrokernelType::kHalf)) {
#if defined(__x86_64__)
    if (HostCpuFeatures().Has(isa::kAvx2)) return &kEmulatedF16Loops;
#elif defined(__aarch64__)
    if (HostCpuFeatures().Has(isa::kFp16)) return &kNeonF16Loops;
#endif
  }
  return nullptr;
}

template <>
const ConvLoops<float>& HostConvLoops() {
  return HostLoops<F32ConvLoops>();
}

template <>
const ConvLoops<Float16>& HostConvLoops() {
  return *HostF16Loops();
}

template <>
const WinogradSet<float>& HostWinogradSet() {
  return HostLoops<F32WinogradSet>();
}

template <>
const WinogradSet<Float16>& HostWinogradSet() {
  return *HostF16Loops();
}

}  // namespace preheat
